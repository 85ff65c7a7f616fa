package cli

import (
	"regexp"
	"slices"
	"testing"
)

// The tables in stats.md are written from the figures' declarations.
func TestTheDocsNameOnlyRealMetrics(t *testing.T) {
	pages := docPages(t)
	metricRow := regexp.MustCompile("(?m)^\\| `(gleaner_[a-z_]+)`")
	var served []string
	for _, row := range metricRow.FindAllStringSubmatch(pages["../../docs/reference/stats.md"], -1) {
		served = append(served, row[1])
	}
	if len(served) == 0 {
		t.Fatal("stats.md has no table of metrics")
	}
	for page, text := range pages {
		for _, name := range regexp.MustCompile(`\bgleaner_[a-z_]*[a-z]\b`).FindAllString(text, -1) {
			if !slices.Contains(served, name) {
				t.Errorf("%s names %s, which is no metric", page, name)
			}
		}
	}
}
