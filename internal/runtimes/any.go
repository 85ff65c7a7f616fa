package runtimes

import (
	"context"
	"errors"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"gleaner.dev/gleaner/pkg/units"
)

// FindAny is [Find] for a node whose runtime is unknown. Without an endpoint, each container is dealt
// with by the runtime that knows it: a Docker node has containerd's socket too. It reports no events.
func FindAny(endpoint string) (Runtime, error) {
	if endpoint != "" {
		return Find(endpoint, "")
	}
	var all anyOf
	for _, found := range existing("", hostRoots) {
		client, err := newClient(found)
		if err != nil {
			return nil, errors.Join(err, all.Close())
		}
		all = append(all, client)
	}
	if len(all) == 0 {
		return nil, nil
	}
	return all, nil
}

type anyOf []Runtime

func (all anyOf) Name() string {
	var names []string
	for _, client := range all {
		names = append(names, client.Name())
	}
	return strings.Join(names, " or ")
}

func (all anyOf) Close() (err error) {
	for _, client := range all {
		err = errors.Join(err, client.Close())
	}
	return err
}

func (anyOf) Watch(context.Context, func(Event)) {}

func (all anyOf) Inspect(ctx context.Context, id string) (ContainerState, error) {
	owner := all.ownerOf(ctx, id)
	return owner.state, owner.err
}

func (all anyOf) Update(ctx context.Context, id string, b units.Bandwidth) error {
	owner := all.ownerOf(ctx, id)
	if owner.err != nil {
		return owner.err
	}
	return owner.client.Update(ctx, id, b)
}

func (all anyOf) Kill(ctx context.Context, id string) error {
	owner := all.ownerOf(ctx, id)
	if owner.err != nil {
		return owner.err
	}
	return owner.client.Kill(ctx, id)
}

type answer struct {
	client Runtime
	state  ContainerState
	err    error
}

// ownerOf asks all at once, so that a runtime that hangs does not hide the one that runs the container.
func (all anyOf) ownerOf(ctx context.Context, id string) answer {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers := make(chan answer, len(all))
	for _, client := range all {
		go func() {
			state, err := client.Inspect(ctx, id)
			answers <- answer{client, state, err}
		}()
	}
	failure := answer{err: ErrNoContainer}
	for range all {
		switch a := <-answers; {
		case a.err == nil:
			return a
		// The containerd that comes with Docker has CRI switched off.
		case !errors.Is(a.err, ErrNoContainer) && status.Code(a.err) != codes.Unimplemented:
			failure = a
		}
	}
	return failure
}
