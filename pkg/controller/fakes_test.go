package controller

import (
	"context"
	"sync"
	"time"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

// fakePods is the API server's list. Pods named in hidden are left out of it.
type fakePods struct {
	all    []*testPod
	hidden map[string]bool
}

func (f *fakePods) Snapshot() podtracker.Snapshot {
	var s podtracker.Snapshot
	for _, p := range f.all {
		if !f.hidden[p.Name] {
			spec := p.Pod
			spec.Containers = []podtracker.Container{p.app}
			s.Pods = append(s.Pods, spec)
		}
	}
	return s
}

func (f *fakePods) Subscribe(ctx context.Context) <-chan podtracker.Event {
	events := make(chan podtracker.Event)
	context.AfterFunc(ctx, func() { close(events) })
	return events
}

type fakeLoad struct {
	cpus []units.Load
	err  error
}

func (f *fakeLoad) Sample(time.Time) ([]units.Load, error) { return f.cpus, f.err }
func (f *fakeLoad) CPUs() int                              { return len(f.cpus) }

func (f *fakeLoad) setBusy(each units.Millicores) {
	for i := range f.cpus {
		f.cpus[i].Busy = each
	}
}

// gate makes calls hang while it is shut.
type gate struct {
	mu     sync.Mutex
	opened chan struct{}
}

func (g *gate) shut() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.opened = make(chan struct{})
}

func (g *gate) open() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.opened != nil {
		close(g.opened)
		g.opened = nil
	}
}

func (g *gate) pass(ctx context.Context) error {
	g.mu.Lock()
	opened := g.opened
	g.mu.Unlock()
	if opened == nil {
		return nil
	}
	select {
	case <-opened:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// fakeRuntime reports no events, like CRI-O.
type fakeRuntime struct {
	inspects, updates gate
	// turn is open only while the control goroutine waits: a plain file can be read half written.
	turn gate

	mu         sync.Mutex
	containers map[string]*fakeContainer
}

type fakeContainer struct {
	ContainerState
	// apply writes the cgroup.
	apply   func(units.Bandwidth)
	updates int
	// onInspect, if set, runs after the record has been read.
	onInspect func()
}

func (*fakeRuntime) Name() string                             { return "fake" }
func (*fakeRuntime) Watch(ctx context.Context, _ func(Event)) { <-ctx.Done() }

func (f *fakeRuntime) Inspect(ctx context.Context, id string) (ContainerState, error) {
	if err := f.inspects.pass(ctx); err != nil {
		return ContainerState{}, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	k := f.containers[id]
	if k == nil {
		return ContainerState{}, ErrNoContainer
	}
	if k.onInspect != nil {
		k.onInspect()
	}
	return k.ContainerState, nil
}

func (f *fakeRuntime) Update(ctx context.Context, id string, b units.Bandwidth) error {
	if err := f.updates.pass(ctx); err != nil {
		return err
	}
	if err := f.turn.pass(ctx); err != nil {
		return err
	}
	f.set(id, b)
	return nil
}

func (f *fakeRuntime) set(id string, b units.Bandwidth) {
	f.change(id, func(k *fakeContainer) {
		k.Bandwidth = b
		k.updates++
		k.apply(b)
	})
}

func (f *fakeRuntime) change(id string, change func(*fakeContainer)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change(f.containers[id])
}

func (f *fakeRuntime) record(p *testPod) fakeContainer {
	f.mu.Lock()
	defer f.mu.Unlock()
	return *f.containers[p.id]
}
