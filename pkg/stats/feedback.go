package stats

import (
	"time"

	"gleaner.dev/gleaner/pkg/cpu"
	"gleaner.dev/gleaner/pkg/policy"
)

// Feedback is what the services said, and what came of it.
type Feedback struct {
	// Source is empty if nobody was asked. Rung is empty without a signal, and then so is all else.
	Source  policy.Source `json:"source"`
	Rung    policy.Rung   `json:"rung"`
	App     string        `json:"app"`
	Slack   policy.Slack  `json:"slack"`
	Latency time.Duration `json:"latencyNanoseconds"`
	// Capped is set while feedback keeps the budget at or below Ceiling.
	Capped  bool           `json:"capped"`
	Ceiling cpu.Millicores `json:"ceilingMillicores"`
	// NotTheCause is set while BE work is at its minimum, and slack has not recovered.
	NotTheCause bool `json:"notTheCause"`
}

// Violated reports whether a QoS application misses its target.
func (f Feedback) Violated() bool { return f.Source == policy.SLO && f.Rung != "" && f.Slack < 0 }

func (f Feedback) qosApp() string {
	if f.Source != policy.SLO {
		return ""
	}
	return f.App
}
