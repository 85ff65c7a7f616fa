package cli

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/stats"
)

// fullRecord has every field set, so that no stat is left out for want of a measurement.
func fullRecord() *stats.Record {
	var record stats.Record
	fillValue(reflect.ValueOf(&record).Elem())
	record.Time, record.Feedback.Source = time.Now(), stats.SLO
	return &record
}

func fillValue(v reflect.Value) {
	switch kind := v.Kind(); {
	case !v.CanSet():
	case kind == reflect.Struct:
		for i := range v.NumField() {
			fillValue(v.Field(i))
		}
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fillValue(v.Elem())
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fillValue(v.Index(0))
	case kind == reflect.String:
		v.SetString("x")
	case kind == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(1)
	case v.CanFloat():
		v.SetFloat(1)
	}
}

func newInfluxAt(t *testing.T, url string) *stats.Influx {
	influx, err := stats.NewInflux(stats.InfluxOptions{URL: url, Bucket: "gleaner"})
	if err != nil {
		t.Fatal(err)
	}
	return influx
}

func TestTheDocsHaveEveryMetric(t *testing.T) {
	server, scrape := stats.NewServer(time.Second, newInfluxAt(t, "http://influx.invalid")), httptest.NewRecorder()
	server.Add(fullRecord())
	server.ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	var served, documented []string
	for _, match := range regexp.MustCompile(`(?m)^# TYPE (gleaner_\w+)`).FindAllStringSubmatch(scrape.Body.String(), -1) {
		served = append(served, match[1])
	}
	for _, table := range docTables(t, "docs/stats.md", "Metric") {
		documented = append(documented, table.names()...)
	}
	wantSameNames(t, "stats.md", documented, served)

	for page, text := range docPages(t, "docs/*.md") {
		for _, name := range regexp.MustCompile(`\bgleaner_[a-z_]*[a-z]\b`).FindAllString(text, -1) {
			if !slices.Contains(served, name) {
				t.Errorf("%s names %s, which is no metric", page, name)
			}
		}
	}
}

// writtenPoints returns the lines that InfluxDB gets for a full record.
func writtenPoints(t *testing.T) []string {
	var mu sync.Mutex
	var lines []string
	database := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // A short body shows as missing fields.
		mu.Lock()
		defer mu.Unlock()
		lines = strings.Split(strings.TrimSpace(string(body)), "\n")
		w.WriteHeader(http.StatusNoContent)
	}))
	defer database.Close()
	influx := newInfluxAt(t, database.URL)
	influx.Add(fullRecord())
	stopped, stop := context.WithCancel(t.Context())
	stop()
	for try := 0; influx.Points().Queued > 0 && try < 30; try++ { // The flush on exit has little patience.
		influx.Run(stopped)
	}
	mu.Lock()
	defer mu.Unlock()
	return lines
}

func TestTheDocsHaveEveryInfluxField(t *testing.T) {
	var written, documented []string
	spans := spansIn(docPages(t, "docs/stats.md")["stats.md"])
	for _, line := range writtenPoints(t) {
		parts := strings.Split(line, " ")
		series := strings.Split(parts[0], ",")
		for _, tag := range series[1:] {
			if name, _, _ := strings.Cut(tag, "="); !slices.Contains(spans, name) {
				t.Errorf("stats.md lacks the tag %s", name)
			}
		}
		for field := range strings.SplitSeq(parts[1], ",") {
			name, value, _ := strings.Cut(field, "=")
			kind := "float"
			if strings.HasSuffix(value, `"`) {
				kind = "string"
			} else if strings.HasSuffix(value, "i") {
				kind = "integer"
			} else if value == "true" || value == "false" {
				kind = "boolean"
			}
			written = append(written, series[0]+"."+name+" ("+kind+")")
		}
	}
	for _, table := range docTables(t, "docs/stats.md", "Field") {
		measurement := strings.Join(spansIn(table.heading), "")
		for _, row := range table.rows {
			for _, name := range spansIn(row[0]) {
				documented = append(documented, measurement+"."+name+" ("+row[1]+")")
			}
		}
	}
	wantSameNames(t, "stats.md", documented, written)
}
