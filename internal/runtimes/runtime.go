package runtimes

import (
	"context"
	"errors"
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

// Runtime is a connection to a container runtime, made whenever it must be. It is safe for concurrent use.
type Runtime interface {
	// Name is for people, such as "containerd".
	Name() string
	// Inspect returns [ErrNoContainer] for an id that is not a pod's container, such as a sandbox.
	Inspect(ctx context.Context, id string) (ContainerState, error)
	// Update sets quota and period, in the cgroup and in the runtime's own record.
	Update(ctx context.Context, id string, bandwidth units.Bandwidth) error
	// Kill ends a container with no grace period. It may return [ErrNoContainer].
	Kill(ctx context.Context, id string) error
	// Watch reports events until ctx ends, and reconnects by itself.
	Watch(ctx context.Context, report func(Event))
	Close() error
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
