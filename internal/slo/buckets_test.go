package slo

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"
)

const (
	envoyBuckets = "0.5 1 5 10 25 50 100 250 500 1000 2500 5000 10000 30000 60000 300000 600000 1800000 3600000"
	usualBuckets = "0.005 0.01 0.025 0.05 0.1 0.25 0.5 1 2.5 5 10"
)

// steady takes 400 requests a second that all have one value. It publishes them each time that a period ends.
func steady(metric, bounds string, value float64, period time.Duration) server {
	began := time.Now()
	return func(w io.Writer, _ *http.Request) {
		page := ok200
		for le := range strings.FieldsSeq(bounds + " +Inf") {
			count := 400 * time.Since(began).Truncate(period).Seconds()
			if bound, _ := strconv.ParseFloat(le, 64); bound < value {
				count = 0
			}
			page += fmt.Sprintf("%s_bucket{le=%q} %v\n", metric, le, count)
		}
		_, _ = io.WriteString(w, page)
	}
}

func TestAConclusionNeedsBucketsThatSupportIt(t *testing.T) {
	const noUnit, noVerdict = "set gleaner.dev/slo-unit", "does not say whether"
	for name, c := range map[string]struct {
		metric, unit, bounds string
		value                float64
		// want is a latency, or a part of the cause.
		target, want string
	}{
		"Envoy":                          {"rq_time", "", envoyBuckets, 3, "50ms", noUnit},
		"Envoy and a target of seconds":  {"rq_time", "", envoyBuckets, 3, "1s", noUnit},
		"few buckets of milliseconds":    {"rq_time", "", "0 1 5 10 50", 3, "10ms", noUnit},
		"Envoy with its unit":            {"rq_time", "ms", envoyBuckets, 3, "50ms", "4.96ms"},
		"the unit as people type it":     {"rq_time", " Milliseconds ", envoyBuckets, 3, "50ms", "4.96ms"},
		"the unit outweighs the name":    {"took_seconds", "µs", envoyBuckets, 3000, "50ms", "4.975ms"},
		"milliseconds in the name":       {"took_milliseconds", "", envoyBuckets, 3, "50ms", "4.96ms"},
		"microseconds in the name":       {"took_us", "", envoyBuckets, 3000, "50ms", "4.975ms"},
		"seconds in the name":            {"took_seconds", "", envoyBuckets, 3, "1m", "4.96s"},
		"seconds that go without saying": {"took", "", usualBuckets, 0.003, "50ms", "4.95ms"},
		"first bucket above the target":  {"took_seconds", "", "0.1 0.5 1", 0.002, "50ms", noVerdict},
		"a miss in such buckets":         {"took_seconds", "", "0.1 0.5 1", 0.2, "50ms", "150ms"},
		"first bucket at the target":     {"took_seconds", "", "0.05 0.5 1", 0.002, "50ms", "25ms"},
		"wide bucket around the target":  {"took_seconds", "", usualBuckets, 0.11, "200ms", noVerdict},
		"wide bucket up to the target":   {"took_seconds", "", usualBuckets, 0.026, "50ms", "37.5ms"},
		"wide bucket from the target":    {"took_seconds", "", "0.05 1", 0.051, "50ms", "75ms"},
		"bucket from near the target":    {"took_seconds", "", "0.04 1", 0.041, "50ms", "50ms"},
		"last bucket far below":          {"took_seconds", "", "0.005 0.01", 0.011, "1s", noVerdict},
		"bounds that were float32":       {"took_seconds", "", "0.05 0.10000000149", 0.06, "100ms", "75ms"},
	} {
		t.Run(name, func(t *testing.T) {
			story(t, allowing("shop"), func(w *world) {
				pod := qosPod(1, "metric", c.metric, "target", c.target)
				if c.unit != "" {
					pod.SLO["unit"] = c.unit
				}
				w.run(pod, steady(c.metric, c.bounds, c.value, time.Second))
				if want, err := time.ParseDuration(c.want); err != nil {
					w.wantFailure(c.want)
				} else if signal, health := w.after(time.Minute); signal.Latency.Round(time.Microsecond) != want {
					w.Errorf("got %+v and %+v, want %v", signal, health, want)
				}
			})
		})
	}
}

func TestAMissIsSeenAtOnceAfterBucketsWithoutAVerdict(t *testing.T) {
	story(t, allowing("shop"), func(w *world) {
		w.run(qosPod(1), steady("m", "0.01 0.1 1", 0.02, time.Second))
		w.after(time.Minute)
		if w.dialled["192.0.2.1:80"] != 61 {
			w.Errorf("in a minute it dialled %v", w.dialled)
		}
	})
}

func TestMessagesQuoteLittleOfAnAnnotation(t *testing.T) {
	long := strings.Repeat("x", 1000)
	for _, annotation := range [][]string{
		{long, "1"}, {"metric", long}, {"metric", "m{" + long + `=~"("}`}, {"unit", long}, {"port", long + long},
	} {
		story(t, allowing("shop"), func(w *world) {
			w.run(qosPod(1, annotation...), serving(400, false))
			if _, health := w.after(time.Second); health.Failing != 1 || len(health.Problems[0].Cause) > 300 {
				w.Errorf("got %+v", health)
			}
		})
	}
}
