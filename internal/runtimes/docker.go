package runtimes

import (
	"context"
	"fmt"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/client"

	"gleaner.dev/gleaner/pkg/units"
)

// cri-dockerd labels each container with its name in the pod, and the sandbox with "POD".
const nameLabel, sandboxName = "io.kubernetes.container.name", "POD"

type docker struct{ api *client.Client }

func newDocker(path string) (Runtime, error) {
	api, err := client.New(client.WithHost("unix://" + path))
	if err != nil {
		return nil, fmt.Errorf("make a Docker client for %s: %w", path, err)
	}
	return docker{api}, nil
}

func (docker) Name() string { return "docker" }

func (d docker) Close() error { return d.api.Close() }

func (d docker) Inspect(ctx context.Context, id string) (ContainerState, error) {
	answer, err := d.api.ContainerInspect(ctx, id, client.ContainerInspectOptions{})
	if errdefs.IsNotFound(err) {
		return ContainerState{}, ErrNoContainer
	} else if err != nil {
		return ContainerState{}, fmt.Errorf("ask Docker for container %.12s: %w", id, err)
	}
	c := answer.Container
	if c.Config == nil || c.State == nil || c.HostConfig == nil || c.Config.Labels[nameLabel] == sandboxName {
		return ContainerState{}, ErrNoContainer
	}
	started, _ := time.Parse(time.RFC3339Nano, c.State.StartedAt) // If unreadable, it counts as long ago.
	return ContainerState{
		Name:      c.Config.Labels[nameLabel],
		Running:   c.State.Running,
		Exited:    !c.State.Running && c.State.Status != container.StateCreated,
		Started:   started,
		Bandwidth: bandwidth(c.HostConfig.CPUQuota, c.HostConfig.CPUPeriod),
		// Docker refuses a quota where NanoCpus is set.
		Immutable: c.HostConfig.NanoCPUs > 0 || len(c.HostConfig.DeviceRequests) > 0,
	}, nil
}

func (d docker) Update(ctx context.Context, id string, b units.Bandwidth) error {
	_, err := d.api.ContainerUpdate(ctx, id, client.ContainerUpdateOptions{
		Resources: &container.Resources{CPUQuota: int64(b.Quota), CPUPeriod: int64(b.Period)},
	})
	if err != nil {
		return fmt.Errorf("have Docker set container %.12s to %v: %w", id, b, err)
	}
	return nil
}

func (d docker) Kill(ctx context.Context, id string) error {
	_, err := d.api.ContainerKill(ctx, id, client.ContainerKillOptions{})
	if errdefs.IsNotFound(err) || errdefs.IsConflict(err) { // The latter is for one that no longer runs.
		return ErrNoContainer
	} else if err != nil {
		return fmt.Errorf("have Docker kill container %.12s: %w", id, err)
	}
	return nil
}

func (d docker) Watch(ctx context.Context, report func(Event)) {
	keepWatching(ctx, report, func() { d.streamEvents(ctx, report) })
}

func (d docker) streamEvents(ctx context.Context, report func(Event)) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if _, err := d.api.Ping(ctx, client.PingOptions{}); err != nil {
		return
	}
	stream := d.api.Events(ctx, client.EventsListOptions{Filters: make(client.Filters).
		Add("type", string(events.ContainerEventType)).
		Add("event", string(events.ActionStart), string(events.ActionDie))})
	report(Event{Type: Connected})
	for {
		select {
		case <-stream.Err:
			return
		case message := <-stream.Messages:
			event := Event{Type: Started, ID: message.Actor.ID}
			if message.Action == events.ActionDie {
				event.Type = Exited
			}
			report(event)
		}
	}
}
