package stats

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// testdata/released holds what each release wrote for the sample record. Those files never change.
// The golden files beside it hold what is written today.

func lackedToday(t *testing.T, released, today string, namesIn func(*testing.T, string) []string) {
	read := func(path string) []string {
		text, err := os.ReadFile(path)
		must(t, err)
		return namesIn(t, string(text))
	}
	has := read(filepath.Join("testdata", today))
	paths, err := filepath.Glob(filepath.Join("testdata/released/*", released))
	if len(paths) == 0 || len(has) == 0 {
		t.Fatalf("nothing to compare: %v", err)
	}
	for _, path := range paths {
		for _, name := range read(path) {
			if !slices.Contains(has, name) {
				t.Errorf("%s has %s, and %s does not", path, name, today)
			}
		}
	}
}

// InfluxDB refuses a point whose field has another type than it has stored.
func TestEveryReleasedFieldKeepsItsType(t *testing.T) {
	lackedToday(t, "points.txt", "schema.golden", func(t *testing.T, text string) (names []string) {
		for line := range strings.Lines(text) {
			measurement, _, _ := strings.Cut(line, ",")
			tags, fields := parseLine(t, strings.TrimSpace(line))
			for tag := range tags {
				names = append(names, measurement+" tag "+tag)
			}
			for field, value := range fields {
				names = append(names, measurement+" "+typeOf(value)+" "+field)
			}
		}
		return names
	})
}

func typeOf(value string) string {
	switch {
	case strings.HasPrefix(value, `"`):
		return "string"
	case strings.HasSuffix(value, "i"):
		return "integer"
	}
	return "float"
}

func TestEveryReleasedSeriesStays(t *testing.T) {
	lackedToday(t, "metrics.txt", "metrics.golden", func(_ *testing.T, text string) (names []string) {
		for line := range strings.Lines(text) {
			if !strings.HasPrefix(line, "#") {
				line = line[:strings.LastIndex(line, " ")] // Without its value.
			}
			names = append(names, line)
		}
		return names
	})
}

func TestEveryReleasedKeyOfTheStatusStays(t *testing.T) {
	lackedToday(t, "status.json", "status.golden", func(t *testing.T, text string) []string {
		var status any
		must(t, json.Unmarshal([]byte(text), &status))
		return keysBelow("", status)
	})
}

func keysBelow(path string, value any) (keys []string) {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			keys = append(keys, keysBelow(path+"."+key, member)...)
		}
	case []any:
		for _, item := range value {
			keys = append(keys, keysBelow(path, item)...)
		}
	}
	return append(keys, path)
}
