package stats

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
