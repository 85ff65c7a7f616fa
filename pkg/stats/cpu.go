package stats

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

// CPU holds the figures of the part for CPU.
type CPU struct {
	// Load is nil if it could not be measured.
	Load   *Load            `json:"load"`
	Target units.Percent    `json:"targetPercent" influx:"cpu_quota.target_percent" metric:"target_ratio" help:"How busy BE work may make its CPUs."`
	Action Action           `json:"action" influx:"cpu_quota.action" help:"What the tick did to the budget: grow_be, none, shrink_be, reset_be, disable_be or enable_be."`
	Reason string           `json:"reason" influx:"cpu_quota.reason" help:"Why it did so."`
	Size   units.Millicores `json:"sizeMillicores" metric:"node_cores" help:"CPU of the whole node."`
	// Pool is the size of the CPUs that BE work may run on.
	Pool          units.Millicores   `json:"poolMillicores"`
	Budget        units.Millicores   `json:"budgetMillicores" influx:"cpu_quota.budget_millicores" metric:"budget_cores" help:"CPU that BE work may use."`
	BEQuota       units.Microseconds `json:"beQuotaMicroseconds" influx:"cpu_quota.be_quota" help:"The planned quotas added up, in µs for one cpu.period."`
	Reclaimed     units.CPUSeconds   `json:"-" metric:"reclaimed_cpu_seconds_total" help:"CPU time that BE pods used outside observe mode."`
	JustReclaimed units.CPUSeconds   `json:"-" influx:"cpu_quota.reclaimed_cpu_seconds" help:"CPU time that BE pods used since the tick before; 0 in observe mode."`

	Feedback Feedback `json:"feedback"`
	Platform Platform `json:"platform"`
	// Pods holds the BE pods, and PodMetrics lets /metrics name a few of them.
	Pods       []Pod     `json:"pods"`
	PodMetrics bool      `json:"-"`
	PodCounts  PodCounts `json:"-"`
	// Usage is set on the ticks that end an interval of container stats, and covers that.
	Usage []Usage `json:"-"`
}

// Load is the use of the node's CPUs, in shares of the whole node.
type Load struct {
	Total  units.Percent    `json:"totalPercent" influx:"cpu_quota.cpu_usage" help:"The node's load: the sum of the HP, BE and system shares."`
	HP     units.Percent    `json:"hpPercent" influx:"cpu_quota.hp_cpu_percent" metric:"cpu_use_ratio{by=hp}" help:"HP pods, and BE pods that cannot be held back at all." family:"Share of the node's CPU that is in use."`
	BE     units.Percent    `json:"bePercent" influx:"cpu_quota.be_cpu_percent" metric:"cpu_use_ratio{by=be}" help:"BE pods."`
	BEUse  units.Millicores `json:"-" influx:"cpu_quota.be_millicores" help:"BE pods, in millicores."`
	System units.Percent    `json:"systemPercent" influx:"cpu_quota.system_cpu_percent" metric:"cpu_use_ratio{by=system}" help:"Whatever runs outside all pods."`
	Stolen units.Percent    `json:"stolenPercent" influx:"cpu_quota.steal_percent" metric:"cpu_use_ratio{by=steal}" help:"Taken by a hypervisor."`
}

// PodCounts counts the BE pods in each state.
type PodCounts struct {
	Held        int `metric:"be_pods{condition=held}" help:"BE pods that are held back." family:"BE pods in each condition. A pod can be in several."`
	NotEnforced int `influx:"cpu_quota.not_enforced_pods" metric:"be_pods{condition=not_enforced}" help:"BE pods that are not held back as they should be."`
	Starved     int `influx:"cpu_quota.starved_pods" metric:"be_pods{condition=starved}" help:"BE pods that are starved."`
	Short       int `influx:"cpu_quota.short_pods" metric:"be_pods{condition=short}" help:"BE pods that have had under a quarter of the CPU that they want for a while."`
	CanEscape   int `metric:"be_pods{condition=can_escape}" help:"BE pods that are privileged."`
}

// CPUCounters count from the start of the agent.
type CPUCounters struct {
	RuntimeCalls      int64 `json:"runtimeCalls" metric:"runtime_calls_total" help:"Calls to the container runtime."`
	RuntimeErrors     int64 `json:"runtimeErrors" metric:"runtime_errors_total" help:"Calls to the container runtime that failed."`
	Admissions        int64 `json:"admissions" metric:"admissions_total" help:"Containers admitted at the minimum quota."`
	WeightCorrections int64 `json:"weightCorrections" metric:"weight_corrections_total" help:"Changes written to the weight of a QoS cgroup."`
	Starvations       int64 `json:"starvations" metric:"starvations_total" help:"Times that a starved pod was given relief."`

	Actions ActionCounts `json:"actions"`
}

// Platform says what works on the node.
type Platform struct {
	Cgroups   string `json:"cgroups"`
	Driver    string `json:"driver"`
	IdleClass bool   `json:"idleClass" metric:"idle_class" help:"1 if BE pods are put in the idle class."`
	Runtime   string `json:"runtime"`
	RuntimeUp bool   `json:"runtimeUp" metric:"runtime_up" help:"1 if the container runtime answers."`
	// Fallbacks names what the node lacks, and what is done instead.
	Fallbacks []string `json:"fallbacks"`
}

// ReadOnly is a cause that any part can give.
const ReadOnly = "the cgroup tree is read-only"

// The fallbacks.
const (
	NothingEnforced = ReadOnly + " and there is no runtime socket: nothing can be enforced"
	RuntimeOnly     = ReadOnly + ": no idle class, and quotas go through the runtime"
	NoRuntimeSocket = "no runtime socket: containers are admitted by direct writes, " +
		"which a runtime's own update undoes until the next tick"
	NoIdleClass = "the kernel has no cpu.idle: BE pods get the minimum weight instead, and the default target falls to 70%"
	IdleUnsafe  = "this kubelet would take an idle pod's weight, which this kernel shows as 0, for a huge CPU request: " +
		"BE pods get the minimum weight instead, and the default target falls to 87%"
)

// HasRuntime reports whether the agent has a container runtime's socket.
func (p Platform) HasRuntime() bool { return p.Runtime != "" && p.Runtime != "none" }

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
	// Shortage is nil unless the pod is held far below its demand.
	Shortage *Shortage `json:"shortage,omitempty"`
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
	Class podtracker.Class
	QoS   corev1.PodQOSClass
	// Started is when the container started, or zero if its pod's status does not say so yet.
	Started time.Time

	CPU       units.Percent      `influx:"container_cpu.cpu_percent" help:"Its use over the interval."`
	Throttled units.Percent      `influx:"container_cpu.throttled_percent" help:"Of the periods in which it ran, those in which it ran out of quota."`
	Starved   bool               `influx:"container_cpu.starved" help:"1 if its pod is starved at the end of the interval, else 0."`
	Quota     units.Microseconds `influx:"container_cpu.quota" help:"Its cgroup's quota in µs, or -1 for none."`
	Period    units.Microseconds `influx:"container_cpu.period" help:"Its cgroup's period in µs."`
	ID        string             `influx:"container_cpu.container_id" help:"The runtime's id."`
	Namespace string             `influx:"container_cpu.namespace_name" help:"Its namespace."`
	Pod       string             `influx:"container_cpu.pod_name" help:"Its pod."`
	Container string             `influx:"container_cpu.container_name" help:"Its own name."`
}
