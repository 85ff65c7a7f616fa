package stats

import "gleaner.dev/gleaner/pkg/units"

// Cluster is what the agent tells the cluster.
type Cluster struct {
	Open      bool             `json:"open" metric:"node_open" help:"1 if the node takes more BE pods."`
	BatchCPU  units.Millicores `json:"batchCPUMillicores" metric:"batch_cpu_cores" help:"Reclaimable CPU that the node offers the scheduler."`
	Writes    int64            `json:"writes" metric:"api_writes_total" help:"Requests to the API server to change something."`
	Errors    int64            `json:"errors" metric:"api_write_errors_total" help:"Requests to the API server to change something that failed."`
	Evictions int64            `json:"evictions" metric:"evictions_total" help:"BE pods evicted."`
	// Denied names what the agent would do, but has no permission for.
	Denied []string `json:"denied,omitempty"`
}

// Config is the state of what the operator has set.
type Config struct {
	Reloads int64 `json:"reloads" metric:"config_reloads_total" help:"Changes of the config file that were put in force."`
	Valid   bool  `json:"-" metric:"config_valid" help:"0 while the config file is refused."`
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
