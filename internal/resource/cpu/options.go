package cpu

import (
	"time"

	"gleaner.dev/gleaner/internal/resource/cpu/policy"
	"gleaner.dev/gleaner/internal/runtimes"
	"gleaner.dev/gleaner/pkg/units"
)

// Settings are the operator's choices.
type Settings struct {
	// Policy has a Target of 0 for the highest that suits the node.
	Policy policy.Settings
	// AdmissionDelay is how long a new container in the idle class runs without a quota, so that
	// a JVM sizes its thread pools for the node and not for the minimum.
	AdmissionDelay time.Duration
	// IdlePriority switches on the idle class and the weight correction.
	IdlePriority bool
	// MixedGuard protects Guaranteed HP pods from Burstable BE pods, which borrow the weight of
	// Burstable HP pods. It needs IdlePriority.
	MixedGuard bool
	// MaxPressure is the share of the time that an HP pod may wait for a CPU, on a node without a
	// QoS application. 0 leaves pressure unread.
	MaxPressure units.Percent
	// UsageInterval is the time between container stats. HPUsage adds HP containers to them.
	UsageInterval time.Duration
	HPUsage       bool
	// PodMetrics lets /metrics name the BE pods that are held back the most.
	PodMetrics bool
}

// DefaultSettings returns the settings of an agent without a config file.
func DefaultSettings() Settings {
	return Settings{
		Policy: policy.Settings{
			MinQuota: units.Amount{Share: 5}, MaxQuota: units.Amount{Share: 95}, Period: units.DefaultPeriod, Ladder: policy.DefaultLadder(),
		},
		AdmissionDelay: 5 * time.Second, IdlePriority: true, MixedGuard: true, MaxPressure: 25, UsageInterval: 10 * time.Second,
	}
}

// Options connect the part to a node. One that only releases needs no Load or Kubelet.
type Options struct {
	// Settings and Kubelet, which returns a version such as "v1.34.3", are asked often and must not block.
	Settings func() Settings
	Kubelet  func() string
	Load     LoadSensor
	// Runtime is nil on a node without a runtime socket.
	Runtime runtimes.Runtime
}

// LoadSensor measures the node.
type LoadSensor interface {
	// Sample returns each CPU's load since the last call, or an error if that is unknown.
	Sample(now time.Time) ([]units.Load, error)
	// CPUs returns how many CPUs are online.
	CPUs() int
}
