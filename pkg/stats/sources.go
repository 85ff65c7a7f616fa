package stats

// Sources counts the sources of latency by their health.
type Sources struct {
	OK      int `json:"ok" metric:"slo_sources{health=ok}" help:"Sources of latency that give a signal." family:"Sources of latency."`
	Waiting int `json:"waiting" metric:"slo_sources{health=waiting}" help:"Sources of latency that answer, but have too few samples."`
	Failing int `json:"failing" influx:"cpu_quota.failing_sources" metric:"slo_sources{health=failing}" help:"Sources of latency that fail."`
	// Problems says what is wrong with each failing one.
	Problems []Problem `json:"problems,omitempty"`
}

// Problem is why a source fails. Pod is empty for the PromQL query.
type Problem struct {
	Namespace string `json:"namespace,omitempty"`
	Pod       string `json:"pod,omitempty"`
	Cause     string `json:"cause"`
}
