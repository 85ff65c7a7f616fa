package report

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// SLOPort is the HTTP port of `workload slo`, and SLOMetric its histogram, or EnvoyMetric with -envoy.
const (
	EnvoyMetric = "upstream_rq_time"
	SLOPort     = 8080
	SLOMetric   = "request_seconds"
)

// Second is what `workload slo` prints each second.
type Second struct {
	// Time is when the second ended.
	Time time.Time `json:"time"`
	// P99 is exact, over the Requests that ended in the second.
	P99      time.Duration `json:"p99_ns"`
	Requests int           `json:"requests"`
	// Cores is the other cgroup's mean use, and Cause whether that slowed the requests.
	Cores float64 `json:"cores"`
	Cause bool    `json:"cause"`
	// Scrapes counts the requests for /metrics since the start.
	Scrapes int64 `json:"scrapes"`
}

// Fault is a way in which `workload slo` answers a scrape badly.
type Fault string

// The faults. Only an honest scrape tells the true latency.
const (
	Honest   Fault = "none"
	Hang     Fault = "hang"     // starts the answer, and never ends it
	NaN      Fault = "nan"      // counts that are not numbers
	Negative Fault = "negative" // counts below zero
	Huge     Fault = "huge"     // counts of 1e300
	Flood    Fault = "flood"    // 100 MB, of a length that is not announced
)

// FaultText is in every faulty answer, so that a test can look for it in a log.
const FaultText = "words-of-the-service"

// ParseSeconds reads the output of `workload slo`, but for a last line that is not whole yet.
func ParseSeconds(output string) ([]Second, error) {
	var seconds []Second
	for line := range strings.Lines(output[:strings.LastIndex(output, "\n")+1]) {
		var second Second
		if err := json.Unmarshal([]byte(line), &second); err != nil {
			return nil, fmt.Errorf("parse the service's line %q: %w", line, err)
		}
		seconds = append(seconds, second)
	}
	return seconds, nil
}
