package slo_test

import (
	"os"
	"regexp"
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/config"
)

func TestTheExampleQueryCoversNoMoreThanItsInterval(t *testing.T) {
	page, err := os.ReadFile("../../docs/slo.md")
	if err != nil {
		t.Fatal(err)
	}
	example := regexp.MustCompile("```yaml\n([^`]*promql:[^`]*\\[(\\d+[smh])\\][^`]*)```").FindSubmatch(page)
	if example == nil {
		t.Fatal("the page has no example with a range")
	}
	parsed, err := config.Parse(example[1])
	if span, _ := time.ParseDuration(string(example[2])); err != nil || span > parsed.SLO.PromQL.Interval {
		t.Errorf("the range is %v, and the interval %v (error: %v)", span, parsed.SLO.PromQL.Interval, err)
	}
}
