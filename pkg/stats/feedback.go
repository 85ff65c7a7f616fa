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

// Sources counts the sources of latency by their health.
type Sources struct {
	// Waiting ones answer, but have too few samples.
	OK      int `json:"ok"`
	Waiting int `json:"waiting"`
	Failing int `json:"failing"`
	// Problems says what is wrong with each failing one.
	Problems []Problem `json:"problems,omitempty"`
}

// Problem is why a source fails. Pod is empty for the PromQL query.
type Problem struct {
	Namespace string `json:"namespace,omitempty"`
	Pod       string `json:"pod,omitempty"`
	Cause     string `json:"cause"`
}

// Cluster is what the agent tells the cluster.
type Cluster struct {
	// Open is whether the node takes more BE pods.
	Open bool `json:"open"`
	// BatchCPU is what the node offers of that resource.
	BatchCPU cpu.Millicores `json:"batchCPUMillicores"`
	// Writes counts the requests to change something, and Errors those that failed.
	Writes    int64 `json:"writes"`
	Errors    int64 `json:"errors"`
	Evictions int64 `json:"evictions"`
	// Denied names what the agent would do, but has no permission for.
	Denied []string `json:"denied,omitempty"`
}

// Config is the state of the config file.
type Config struct {
	Reloads int64 `json:"reloads"`
	// Refused says why the file, as it is now, is not in force.
	Refused string `json:"refused,omitempty"`
}
