package stats

import "gleaner.dev/gleaner/pkg/units"

// Cluster is what the agent tells the cluster.
type Cluster struct {
	// Open is whether the node takes more BE pods.
	Open bool `json:"open"`
	// BatchCPU is what the node offers of that resource.
	BatchCPU units.Millicores `json:"batchCPUMillicores"`
	// Writes counts the requests to change something, and Errors those that failed.
	Writes    int64 `json:"writes"`
	Errors    int64 `json:"errors"`
	Evictions int64 `json:"evictions"`
	// Denied names what the agent would do, but has no permission for.
	Denied []string `json:"denied,omitempty"`
}

// Config is the state of what the operator has set.
type Config struct {
	Reloads int64 `json:"reloads"`
	// Refused says why the file, as it is now, is not in force.
	Refused string `json:"refused,omitempty"`
	// NoneGood is set if the node has no earlier file to go by either.
	NoneGood bool `json:"noneGood,omitempty"`
	// LabelRefused says why the Node's mode label is not obeyed.
	LabelRefused string `json:"labelRefused,omitempty"`
	// InfluxRefused says why InfluxDB's settings are not used.
	InfluxRefused string `json:"influxRefused,omitempty"`
}

// Fallback says what stands in for a file that is refused.
func (c Config) Fallback() string {
	if c.NoneGood {
		return "the node has no good one, so the defaults hold, with mode: observe"
	}
	return "the last good one stays"
}
