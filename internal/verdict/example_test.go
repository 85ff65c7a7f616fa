package verdict_test

import (
	"fmt"
	"time"

	"gleaner.dev/gleaner/internal/verdict"
	"gleaner.dev/gleaner/pkg/stats"
)

// A service with a latency target of 100 ms gets slower and slower.
func ExampleJudge() {
	const ms = time.Millisecond
	var judge verdict.Judge
	for _, latency := range []time.Duration{50 * ms, 75 * ms, 90 * ms, 120 * ms, 200 * ms} {
		signal := verdict.Signal{Source: stats.SLO, Known: true, Slack: stats.SlackOf(100*ms, latency)}
		v := judge.Decide(verdict.DefaultThresholds(), verdict.Observation{Signal: signal, Elapsed: time.Second})
		fmt.Println(latency, v.InForce())
	}
	// Output:
	// 50ms grow
	// 75ms hold
	// 90ms shrink
	// 120ms reset
	// 200ms disable
}
