package stats

import (
	"time"

	"gleaner.dev/gleaner/pkg/cpu"
	"gleaner.dev/gleaner/pkg/policy"
)

// Feedback is what the services said, and what came of it.
type Feedback struct {
	// Source is empty if nobody was asked. Rung is empty without a signal, and then so are the next three.
	Source  policy.Source `json:"source"`
	Rung    policy.Rung   `json:"rung"`
	App     string        `json:"app"`
	Slack   policy.Slack  `json:"slack"`
	Latency time.Duration `json:"latencyNanoseconds"`
	// Held is the rung that stands for an application that has fallen silent.
	Held policy.Rung `json:"held,omitempty"`
	// Capped is set while feedback keeps the budget at or below Ceiling.
	Capped  bool           `json:"capped"`
	Ceiling cpu.Millicores `json:"ceilingMillicores"`
	// NotTheCause is set from when BE work at its minimum has not brought App's slack back, until it is back.
	NotTheCause bool `json:"notTheCause"`
	// NeverMet is set while App has yet to meet its target once.
	NeverMet bool `json:"neverMet,omitempty"`
}

// Violated reports whether a QoS application misses its target.
func (f Feedback) Violated() bool { return f.Source == policy.SLO && f.Rung != "" && f.Slack < 0 }

// Verdict returns the rung in force.
func (f Feedback) Verdict() policy.Rung { return policy.Feedback{Rung: f.Rung, Held: f.Held}.Verdict() }

func (f Feedback) qosApp() string {
	if f.Source != policy.SLO {
		return ""
	}
	return f.App
}
