package controller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/resource/cpu/policy"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// Mode is what the agent does about BE pods.
type Mode string

// The modes.
const (
	// Enforce lets BE pods have what HP pods leave over.
	Enforce Mode = "enforce"
	// Observe releases every pod, and then only decides and reports.
	Observe Mode = "observe"
	// Suppress holds all BE work at the minimum.
	Suppress Mode = "suppress"
)

// ParseMode accepts a mode's name in any letter case.
func ParseMode(text string) (Mode, error) {
	switch mode := Mode(strings.ToLower(text)); mode {
	case Enforce, Observe, Suppress:
		return mode, nil
	}
	return "", fmt.Errorf("%q is not a mode: use enforce, observe or suppress", text)
}

// Settings are the operator's choices.
type Settings struct {
	Mode     Mode
	Interval time.Duration
	// Target is how busy BE work may make its CPUs. 0 means 97%, or 87% while a Guaranteed
	// service is exposed, or 70% without the idle class. Only 0 gives quotas leeway.
	Target             units.Percent
	MinQuota, MaxQuota units.Amount
	Period             units.Microseconds
	// AdmissionDelay is how long a new container in the idle class runs without a quota, so that
	// a JVM sizes its thread pools for the node and not for the minimum.
	AdmissionDelay time.Duration
	// IdlePriority switches on the idle class and the weight correction.
	IdlePriority bool
	// MixedGuard protects Guaranteed HP pods from Burstable BE pods, which borrow the weight of
	// Burstable HP pods. It needs IdlePriority.
	MixedGuard bool
	// GrowBelow, if not 0, is the load above which the budget stands still, though below the target.
	GrowBelow units.Percent
	Ladder    policy.Ladder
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
		Mode: Enforce, Interval: time.Second,
		MinQuota: units.Amount{Share: 5}, MaxQuota: units.Amount{Share: 95}, Period: units.DefaultPeriod,
		AdmissionDelay: 5 * time.Second, IdlePriority: true, MixedGuard: true, UsageInterval: 10 * time.Second,
		Ladder: policy.DefaultLadder(), MaxPressure: 25,
	}
}

// Config connects a controller to a node. A controller that only releases needs no Pods, Load or Report.
type Config struct {
	Node     string
	Settings Settings
	// StateDir holds the ledger. It must exist, unless the controller only releases.
	StateDir string
	Cgroups  *cgroups.Tree
	Pods     PodSource
	Load     LoadSensor
	// Runtime is nil on a node without a runtime socket.
	Runtime Runtime
	// Mode, if set, is asked at every tick and overrides Settings.Mode unless it answers "".
	Mode func() Mode
	// Kubelet, if set, is asked at every tick for the kubelet's version, such as "v1.34.3".
	Kubelet func() string
	// Signal, if set, is asked at every tick how the QoS applications do. It must not block.
	Signal func(now time.Time) resource.Signal
	// Reload, if set, brings settings that take the place of Settings.
	Reload <-chan Settings
	// Report gets each tick's record, on the control goroutine. It must not block.
	Report func(*stats.Record)
	// Logger may be nil.
	Logger *slog.Logger
}

// PodSource knows the node's pods. It must hold a complete list before the controller runs.
type PodSource interface {
	Snapshot() podtracker.Snapshot
	Subscribe(context.Context) <-chan podtracker.Event
}

// LoadSensor measures the node.
type LoadSensor interface {
	// Sample returns each CPU's load since the last call, or an error if that is unknown.
	Sample(now time.Time) ([]units.Load, error)
	// CPUs returns how many CPUs are online.
	CPUs() int
}

// Runtime is a container runtime. Its methods are called from several goroutines.
type Runtime interface {
	// Name is for people, such as "containerd".
	Name() string
	// Inspect returns [ErrNoContainer] for an id that is not a pod's container, such as a sandbox.
	Inspect(ctx context.Context, id string) (ContainerState, error)
	// Update sets quota and period, in the cgroup and in the runtime's own record.
	Update(ctx context.Context, id string, bandwidth units.Bandwidth) error
	// Watch reports events until ctx ends, and reconnects by itself.
	Watch(ctx context.Context, report func(Event))
}

// ErrNoContainer means that the runtime knows no such container.
var ErrNoContainer = errors.New("no such container")

// ContainerState is the runtime's record of a container.
type ContainerState struct {
	// Name is the container's name in its pod.
	Name string
	// Neither is set while the container is being created.
	Running, Exited bool
	Started         time.Time
	Bandwidth       units.Bandwidth
	// Immutable is set if the runtime would refuse a quota, or lose devices over an update.
	Immutable bool
}

// EventType says what a runtime reports.
type EventType int

// The events of a runtime.
const (
	// Connected has no container. Events may have been missed before it.
	Connected EventType = iota
	Disconnected
	Started
	Exited
)

// Event is a change in a runtime.
type Event struct {
	Type EventType
	// ID is the container's.
	ID string
}
