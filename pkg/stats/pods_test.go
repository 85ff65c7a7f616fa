package stats

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"gleaner.dev/gleaner/pkg/units"
)

func TestMetricsNameAFewPodsAndOnlyOnRequest(t *testing.T) {
	s, r := NewServer(nil), sampleRecord(0)
	r.Pods = []Pod{
		{Namespace: "batch", Name: "hungry", Use: 10, Starved: true},
		{Namespace: "batch", Name: "content", Use: 5000},
	}
	for i := range 20 { // Each name is there twice.
		r.Pods = append(
			r.Pods,
			Pod{
				Namespace:  "batch",
				Name:       fmt.Sprint("job-", i/2),
				Use:        units.Millicores(100 * i),
				Containers: []Container{{}, {Throttled: true}},
			},
		)
	}
	s.Add(r)
	if text := get(t, s, "/metrics", loopback, http.StatusOK); strings.Contains(text, `"batch"`) {
		t.Errorf("a pod is named by default:\n%s", text)
	}
	named := *r
	named.PodMetrics = true
	s.Add(&named)
	text := get(t, s, "/metrics", loopback, http.StatusOK)
	for want, count := range map[string]int{
		`be_namespace="batch"`: 6, `be_pod="hungry",condition="starved"} 0.01`: 1,
		`be_pod="job-9",condition="throttled"} 1.9`: 1, `be_pod="job-5",condition="throttled"} 1.1`: 1,
	} {
		if strings.Count(text, want) != count {
			t.Errorf("want %d of %s in:\n%s", count, want, text)
		}
	}
}
