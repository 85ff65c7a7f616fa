package cpu

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"time"

	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/runtimes"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

// fakePods is the API server's list. Pods named in hidden are left out of it.
type fakePods struct {
	all    []*testPod
	hidden map[string]bool

	sent   []podtracker.Pod
	events chan podtracker.Event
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

func (f *fakePods) Watch(context.Context) ([]podtracker.Pod, <-chan podtracker.Event) {
	f.sent, f.events = f.Snapshot().Pods, make(chan podtracker.Event)
	return f.sent, f.events
}

// publish sends an event for each pod that has changed.
func (f *fakePods) publish() {
	before := f.sent
	f.sent = f.Snapshot().Pods
	for _, was := range before {
		if !slices.ContainsFunc(f.sent, func(p podtracker.Pod) bool { return p.Name == was.Name }) {
			f.events <- podtracker.Event{Type: podtracker.Deleted, Pod: was}
		}
	}
	for _, now := range f.sent {
		if !slices.ContainsFunc(before, func(p podtracker.Pod) bool { return reflect.DeepEqual(p, now) }) {
			f.events <- podtracker.Event{Type: podtracker.Updated, Pod: now}
		}
	}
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
	// post keeps a write away from the loop's reads: a plain file can be read half written.
	post func(resource.Task) bool

	mu         sync.Mutex
	containers map[string]*fakeContainer
}

type fakeContainer struct {
	runtimes.ContainerState
	// apply writes the cgroup.
	apply   func(units.Bandwidth)
	updates int
	// onInspect, if set, runs after the record has been read.
	onInspect func()
}

func (*fakeRuntime) Close() error                                      { return nil }
func (*fakeRuntime) Name() string                                      { return "fake" }
func (*fakeRuntime) Watch(ctx context.Context, _ func(runtimes.Event)) { <-ctx.Done() }

func (*fakeRuntime) Kill(context.Context, string) error { return errors.ErrUnsupported }

func (f *fakeRuntime) Inspect(ctx context.Context, id string) (runtimes.ContainerState, error) {
	if err := f.inspects.pass(ctx); err != nil {
		return runtimes.ContainerState{}, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	k := f.containers[id]
	if k == nil {
		return runtimes.ContainerState{}, runtimes.ErrNoContainer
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
	done := make(chan struct{})
	if f.post(func(time.Time) { f.set(id, b); close(done) }) {
		<-done
	}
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
