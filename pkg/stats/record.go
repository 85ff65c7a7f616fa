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

	// The report of each part. CPU's has no key of its own in JSON.
	CPU

	// Sources, Cluster and Config are filled in by the agent, and not by the loop.
	Sources Sources `json:"sources"`
	Cluster Cluster `json:"cluster"`
	Config  Config  `json:"config"`

	Counters Counters `json:"counters"`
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

// Room is what a resource has left for BE work. The node's label and its offer follow from it.
type Room struct {
	// Stopped says why all BE work is stopped whatever the load, if it is. Shrinking is set while it is cut for a service.
	Stopped   string
	Shrinking bool
	// Measured is set if the next two are known.
	Measured bool
	// Left is what one more BE pod would find, as a share of what BE work may run on.
	Left units.Percent
	// Reclaimable is what all other work leaves, and Allowed the most of that which BE work may have just now.
	Reclaimable, Allowed units.Millicores
}
