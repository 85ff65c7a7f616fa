package slo

import (
	"bufio"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
)

func parse(metric, text string) (histogram, error) {
	s, err := parseSelector(metric)
	if err != nil {
		return histogram{}, err
	}
	return (&parser{selector: s}).parse(bufio.NewReaderSize(strings.NewReader(text), maxLine))
}

func TestMatchers(t *testing.T) {
	// The second line ends, just after a full buffer, with what looks like a line of the histogram.
	text := "# TYPE m histogram\n" + strings.Repeat("x", maxLine) + `m_bucket{le="1"} 1000
m_bucket{route="/buy",code="200",le="1"} 1
m_bucket{route="/buy",code="200",le="+Inf"} 1 1700000000000
m_bucket{le="+Inf", route = "/buy", code="500",} 2.0 # {trace_id="a"} 0.5` + "\r" + `
m_bucket{le="1.0", route = "/buy", code="500",} 2e0
m_bucket{route="a\"},\\\n",le="1"} 4
m_bucket{route="a\"},\\\n",le="+Inf"} 4
m_bucket_other{le="1"} 1000
other_m_bucket{le="1"} 1000
m_count 1000
m_bucket{le="1"} 8
m_bucket{le="+Inf"} 8`
	for metric, want := range map[string]float64{
		`m`: 15, `m_bucket`: 15, `m{}`: 15,
		`m{route="/buy"}`:                      3,
		` m { route = "/buy" , code!="500", }`: 1,
		`m{code=~"2..|5.."}`:                   3,
		"m{code!~`5\\d\\d`}":                   13,
		`m{route=""}`:                          8,
		`m{route="a\"},\\\n"}`:                 4,
		`m{route=~"a.*"}`:                      4,
	} {
		if got, err := parse(metric, text); err != nil || !slices.Equal(got.counts, []float64{want, want}) {
			t.Errorf("%s: got %v, %v, want %v", metric, got, err, want)
		}
	}
	if _, err := parse(`m{route=~"buy"}`, text); !errors.Is(err, errNoSeries) {
		t.Errorf("a pattern must match the whole value, and no series is no failure: %v", err)
	}
}

func TestBadSelectors(t *testing.T) {
	for _, text := range []string{
		``, `{a="b"}`, `m{`, `m{a}`, `m{a=b}`, `m{a=="b"}`, `m{="b"}`, `m{a="b" c="d"}`, `m{a="b"} or n`, `m{le="1"}`,
		`m{a=~"("}`, `m{a=~"a)|(b"}`, `m{a=~".{1000}"}`, `m{a=~"` + strings.Repeat("a", maxPattern+1) + `"}`,
	} {
		if got, err := parseSelector(text); err == nil {
			t.Errorf("%s gave %+v", text, got)
		}
	}
}

func TestQuantile(t *testing.T) {
	h := histogram{bounds: []float64{0.01, 0.02, 0.04, 0.1, math.Inf(1)}, counts: []float64{50, 50, 90, 98, 100}}
	for _, c := range []struct {
		q      float64
		target time.Duration
		want   float64
	}{
		{0.25, time.Second, 0.005}, {0.5, time.Second, 0.01}, {0.7, time.Second, 0.03}, {0.98, time.Second, 0.1},
		// In the +Inf bucket there is never slack.
		{0.99, 100 * time.Millisecond, 0.2}, {0.99, 110 * time.Millisecond, 0.11},
	} {
		if got, err := h.quantile(c.q, c.target); err != nil || math.Abs(got-c.want) > 1e-9 {
			t.Errorf("%+v: got %v, %v", c, got, err)
		}
	}
}

// page has that many series of 12 buckets in the histogram, and as many lines again of another metric.
func page(series int) string {
	var text strings.Builder
	for i := range series {
		for _, le := range strings.Fields("0.005 0.01 0.025 0.05 0.1 0.25 0.5 1 2.5 5 10 +Inf") {
			fmt.Fprintf(&text, "m_bucket{route=\"/api/%d\",code=\"200\",le=%q} 12345\n", i, le)
			fmt.Fprintf(&text, "size_bucket{route=\"/api/%d\",le=%q} 1\n", i, le)
		}
	}
	return text.String()
}

func TestMemoryDoesNotGrowWithThePage(t *testing.T) {
	allocations := func(text string) float64 {
		return testing.AllocsPerRun(3, func() {
			if _, err := parse(`m{code="200"}`, text); err != nil {
				t.Fatal(err)
			}
		})
	}
	if small, large := allocations(page(1)), allocations(page(1000)); large > small+10 {
		t.Errorf("%v allocations for one series, and %v for 1000", small, large)
	}
}

func BenchmarkParse(b *testing.B) {
	text := page(1000)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		if _, err := parse(`m{code="200"}`, text); err != nil {
			b.Fatal(err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`m{code!~"5.."}`, page(1))
	f.Fuzz(func(t *testing.T, metric, text string) {
		if h, err := parse(metric, text); err == nil && h.total() > 0 {
			if got, _ := h.quantile(0.99, time.Second); !(got >= 0) {
				t.Errorf("%v has the quantile %v", h, got)
			}
		}
	})
}
