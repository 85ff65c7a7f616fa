package stats

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

// Record is one tick. It is not changed once it has been handed over.
type Record struct {
	Time  time.Time `json:"time"`
	Node  string    `json:"node"`
	Cycle int64     `json:"cycle"`
	Mode  string    `json:"mode"`
	// Interval is the configured time between ticks.
	Interval time.Duration `json:"-"`
	// Elapsed is the time that has passed since the tick before, over which Load was measured.
	Elapsed time.Duration `json:"-"`
	// Took is how long the tick's work took.
	Took time.Duration `json:"tookNanoseconds"`

	// Load is nil if it could not be measured.
	Load   *Load         `json:"load"`
	Target units.Percent `json:"targetPercent"`
	Action Action        `json:"action"`
	Reason string        `json:"reason"`
	// Size is the CPU of the whole node.
	Size units.Millicores `json:"sizeMillicores"`
	// Pool is the size of the CPUs that BE work may run on, and Budget what it may use of them.
	Pool   units.Millicores `json:"poolMillicores"`
	Budget units.Millicores `json:"budgetMillicores"`
	// BEQuota is the sum of the planned quotas, for one configured period.
	BEQuota units.Microseconds `json:"beQuotaMicroseconds"`
	HPPods  int                `json:"hpPods"`
	BEPods  int                `json:"bePods"`

	Feedback Feedback `json:"feedback"`
	// Sources, Cluster and Config are filled in by the agent, and not by the controller.
	Sources Sources `json:"sources"`
	Cluster Cluster `json:"cluster"`
	Config  Config  `json:"config"`

	Platform Platform `json:"platform"`
	Counters Counters `json:"counters"`
	// Pods holds the BE pods.
	Pods []Pod `json:"pods"`
	// PodMetrics lets /metrics name a few of them.
	PodMetrics bool `json:"-"`
	// Usage is set on the ticks that end an interval of container stats.
	Usage []Usage `json:"-"`
}

// Load is the use of the node's CPUs, in shares of the whole node. HP, BE and System add up to Total.
type Load struct {
	Total units.Percent `json:"totalPercent"`
	HP    units.Percent `json:"hpPercent"`
	BE    units.Percent `json:"bePercent"`
	// System is what ran outside all pods.
	System units.Percent `json:"systemPercent"`
	// Stolen went to a hypervisor's other guests. It is not part of Total.
	Stolen units.Percent `json:"stolenPercent"`
}

// Platform says what works on the node.
type Platform struct {
	Cgroups   string `json:"cgroups"`
	Driver    string `json:"driver"`
	IdleClass bool   `json:"idleClass"`
	Runtime   string `json:"runtime"`
	// RuntimeUp is false while calls to the runtime fail, or if there is none.
	RuntimeUp bool `json:"runtimeUp"`
	// Fallbacks names what the node lacks, and what is done instead.
	Fallbacks []string `json:"fallbacks"`
}

// Counters count from the start of the agent.
type Counters struct {
	CgroupWrites  int64 `json:"cgroupWrites"`
	RuntimeCalls  int64 `json:"runtimeCalls"`
	RuntimeErrors int64 `json:"runtimeErrors"`
	Admissions    int64 `json:"admissions"`
	Releases      int64 `json:"releases"`
	// DriftRepairs counts values that another writer had changed.
	DriftRepairs int64 `json:"driftRepairs"`
	// WeightCorrections counts the cgroup writes that went to a QoS cgroup.
	WeightCorrections int64 `json:"weightCorrections"`
	Starvations       int64 `json:"starvations"`
	LateTicks         int64 `json:"lateTicks"`

	Actions ActionCounts `json:"actions"`
}

// Pod is the state of a BE pod.
type Pod struct {
	Namespace string             `json:"namespace"`
	Name      string             `json:"name"`
	QoS       corev1.PodQOSClass `json:"qosClass"`
	Use       units.Millicores   `json:"useMillicores"`
	Held      bool               `json:"held"`
	// NotEnforced says why the pod, or a part of it, is not held back as it should be.
	NotEnforced string `json:"notEnforced,omitempty"`
	Idle        bool   `json:"idle"`
	Starved     bool   `json:"starved,omitempty"`
	// CanEscape marks a privileged pod, which can move its work out of its cgroup.
	CanEscape  bool        `json:"canEscape,omitempty"`
	Containers []Container `json:"containers"`
}

// Container is the state of a BE container.
type Container struct {
	Name string           `json:"name"`
	Use  units.Millicores `json:"useMillicores"`
	// Quota is the planned quota: 0 before admission, and on exclusive CPUs.
	Quota     units.Millicores `json:"quotaMillicores"`
	Throttled bool             `json:"throttled"`
	Exclusive bool             `json:"exclusive,omitempty"`
}

// Usage is what a container did over an interval of container stats.
type Usage struct {
	Namespace, Pod, Container, ID string
	Class                         podtracker.Class
	QoS                           corev1.PodQOSClass
	// Started is when the container started, or zero if its pod's status does not say so yet.
	Started time.Time
	// CPU is a share of the node, and Throttled a share of the periods in which it ran.
	CPU, Throttled units.Percent
	Bandwidth      units.Bandwidth
	// Starved is whether its pod is, at the end of the interval.
	Starved bool
}
