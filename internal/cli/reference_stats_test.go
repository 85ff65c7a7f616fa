package cli

import (
	"regexp"
	"slices"
	"testing"
)

// The tables in stats.md are written from the declarations in pkg/stats.
func TestTheDocsNameOnlyRealMetrics(t *testing.T) {
	served := docTables(t, "docs/stats.md", "Metric")[0].names()
	for page, text := range docPages(t, "docs/*.md") {
		for _, name := range regexp.MustCompile(`\bgleaner_[a-z_]*[a-z]\b`).FindAllString(text, -1) {
			if !slices.Contains(served, name) {
				t.Errorf("%s names %s, which is no metric", page, name)
			}
		}
	}
}
