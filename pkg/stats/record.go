package stats

import (
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

// Record is one tick. It is not changed once it has been handed over.
type Record struct {
	Time  time.Time `json:"time"`
	Node  string    `json:"node"`
	Cycle int64     `json:"cycle" influx:"cpu_quota.cycle" metric:"ticks_total" help:"Ticks since the agent started."`
	Mode  string    `json:"mode" influx:"cpu_quota.mode" metric:"mode{mode=.Mode}" help:"The mode in force."`
	// Interval is the configured time between ticks.
	Interval time.Duration `json:"-"`
	Took     time.Duration `json:"tookNanoseconds" influx:"cpu_quota.tick_ms" metric:"tick_duration_seconds" help:"How long the last tick's work took."`
	HPPods   int           `json:"hpPods" influx:"cpu_quota.hp_pods" metric:"pods{wclass=HP}" help:"HP pods on the node." family:"Pods on the node."`
	BEPods   int           `json:"bePods" influx:"cpu_quota.be_pods" metric:"pods{wclass=BE}" help:"BE pods on the node."`

	Host Host `json:"host"`

	// Verdict is that of the services' SLOs, which every part was given.
	Verdict Verdict `json:"verdict"`
	// Parts holds the report of each part.
	Parts []Report `json:"parts,omitempty"`
	// Conditions are the agent's own, which belong to no part.
	Conditions []Condition `json:"conditions,omitempty"`

	// Room is what all parts together leave for BE work.
	Room Room `json:"-"`
	// Namespaces is set on the ticks that end an interval of container stats, and covers that.
	// An eviction is in it at once.
	Namespaces Accounts `json:"-"`
	CPU

	// Sources, Cluster, Config and Influx are filled in by the agent, and not by the loop.
	Sources Sources `json:"sources"`
	Cluster Cluster `json:"cluster"`
	Config  Config  `json:"config"`
	// Influx is nil if stats stay local.
	Influx *InfluxState `json:"influx,omitempty"`

	Counters Counters `json:"counters"`
}

// Host says what the agent has found on its node.
type Host struct {
	// Cgroups is their version, and Driver the kubelet's cgroup driver.
	Cgroups string `json:"cgroups"`
	Driver  string `json:"driver"`
	// Runtime is the name of the container runtime, or empty if the agent has no socket of one.
	Runtime string `json:"runtime,omitempty"`
}

// AllConditions yields the agent's own conditions, and then those of each part.
func (r *Record) AllConditions(yield func(Condition) bool) {
	lists := [][]Condition{r.Conditions}
	for i := range r.Parts {
		lists = append(lists, r.Parts[i].Conditions)
	}
	for _, list := range lists {
		for _, condition := range list {
			if !yield(condition) {
				return
			}
		}
	}
}

// Counters count from the start of the agent.
type Counters struct {
	Writes
	CPUCounters
	LateTicks int64 `json:"lateTicks" metric:"late_ticks_total" help:"Ticks that came more than half an interval late."`
}

// Writes counts what all parts have changed.
type Writes struct {
	CgroupWrites int64 `json:"cgroupWrites" metric:"cgroup_writes_total" help:"Changes written to cgroups."`
	DriftRepairs int64 `json:"driftRepairs" metric:"drift_repairs_total" help:"Values put right after another writer changed them."`
	Releases     int64 `json:"releases" metric:"releases_total" help:"Pods given back what the kubelet had set."`
}

// Cluster is what the agent tells the cluster.
type Cluster struct {
	Open        bool             `json:"open" metric:"node_open" help:"1 if the node takes more BE pods."`
	BatchCPU    units.Millicores `json:"batchCPUMillicores" metric:"batch_cpu_cores" help:"Batch CPU that the node offers the scheduler: one and a half times what it can spare."`
	BatchMemory units.Bytes      `json:"batchMemoryBytes" metric:"batch_memory_bytes" help:"Reclaimable memory that the node offers the scheduler."`
	BatchPods   units.Pods       `json:"batchPods" metric:"batch_pods" help:"Pod slots that the node offers the scheduler."`
	Writes      int64            `json:"writes" metric:"api_writes_total" help:"Requests to the API server to change something."`
	Errors      int64            `json:"errors" metric:"api_write_errors_total" help:"Requests to the API server to change something that failed."`
	Evictions   int64            `json:"evictions" metric:"evictions_total" help:"BE pods evicted."`
	// LastEvictions holds the last few, and ends with the latest.
	LastEvictions []Eviction `json:"lastEvictions,omitempty"`
	// CPUOffer, MemoryOffer and PodsOffer are nil while that resource is not offered.
	CPUOffer    *Offer[units.Millicores] `json:"cpuOffer,omitempty"`
	MemoryOffer *Offer[units.Bytes]      `json:"memoryOffer,omitempty"`
	PodsOffer   *Offer[units.Pods]       `json:"podsOffer,omitempty"`
	// Withheld is set while the node offers nothing at all, although an offer is switched on.
	Withheld *Withheld `json:"withheld,omitempty"`
	// Capacity is nil until the node's load is known. It is the same one until it is measured anew.
	Capacity *Capacity `json:"capacity,omitempty"`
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
	// ModeByLabel is set if that label gives the node a mode other than the config's.
	ModeByLabel bool `json:"modeByLabel,omitempty"`
}

// Fallback says what stands in for a file that is refused.
func (c Config) Fallback() string {
	if c.NoneGood {
		return "the node has no good one, so the defaults hold, with mode: observe"
	}
	return "the last good one stays"
}
