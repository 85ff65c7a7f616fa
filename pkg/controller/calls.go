package controller

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/util/workqueue"

	"gleaner.dev/gleaner/pkg/units"
)

const (
	callTimeout = 10 * time.Second
	callWorkers = 4
)

// purpose is why the runtime is called.
type purpose int

const (
	toIdentify purpose = iota
	toCheck
	toAdmit
	toAdjust
	toRestore
)

// call inspects a running container, and then updates it if it should.
type call struct {
	id      string
	purpose purpose
	// update is sent if onlyIf accepts the runtime's record. Without onlyIf, the call only inspects.
	update units.Bandwidth
	onlyIf func(stored units.Bandwidth) bool
	// first, if set, is sent before update.
	first units.Bandwidth
}

func always(units.Bandwidth) bool { return true }

// result is how a call went. A call that failed is tried again until it is replaced or cancelled.
type result struct {
	*call
	// state is the record before any update.
	state         ContainerState
	gone, updated bool
	err           error
}

var errNotStarted = errors.New("the container has not started yet")

// callQueue runs calls off the control goroutine: one at a time for a container, with backoff.
type callQueue struct {
	runtime Runtime
	queue   workqueue.TypedRateLimitingInterface[string]
	results chan result
	stop    func()

	made, failed atomic.Int64

	mu      sync.Mutex
	pending map[string]*call
}

func newCallQueue(runtime Runtime) *callQueue {
	q := &callQueue{
		runtime: runtime, results: make(chan result, callWorkers), pending: map[string]*call{},
		queue: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedMaxOfRateLimiter(
			workqueue.NewTypedItemExponentialFailureRateLimiter[string](10*time.Millisecond, 5*time.Second),
			&workqueue.TypedBucketRateLimiter[string]{Limiter: rate.NewLimiter(50, 300)},
		)),
	}
	ctx, cancel := context.WithCancel(context.Background())
	var workers sync.WaitGroup
	for range callWorkers {
		workers.Go(func() {
			for q.work(ctx) {
			}
		})
	}
	q.stop = func() {
		cancel()
		q.queue.ShutDown()
		workers.Wait()
	}
	return q
}

// submit replaces any pending call for the same container.
func (q *callQueue) submit(c *call) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.pending[c.id] = c
	q.queue.Add(c.id)
}

func (q *callQueue) cancel(id string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.pending, id)
	q.queue.Forget(id)
}

// current returns the container's pending call, or nil. A call is pending until it is cancelled,
// which the control goroutine does on taking its result.
func (q *callQueue) current(id string) *call {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.pending[id]
}

func (q *callQueue) empty() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.pending) == 0
}

// retryNow cuts the backoff of every pending call short.
func (q *callQueue) retryNow() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for id := range q.pending {
		if q.queue.NumRequeues(id) > 0 {
			q.queue.Add(id)
		}
	}
}

func (q *callQueue) work(ctx context.Context) bool {
	id, shutDown := q.queue.Get()
	if shutDown {
		return false
	}
	defer q.queue.Done(id)
	c := q.current(id)
	if c == nil {
		q.queue.Forget(id)
		return true
	}
	r := q.run(ctx, c)
	if r.err == nil {
		q.queue.Forget(id)
	} else {
		q.queue.AddRateLimited(id)
	}
	if errors.Is(r.err, errNotStarted) {
		return true
	}
	select {
	case q.results <- r:
		return true
	case <-ctx.Done():
		return false
	}
}

// run inspects first because containerd takes an update for a container that it does not yet call
// running, and changes no cgroup.
func (q *callQueue) run(ctx context.Context, c *call) result {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	r := result{call: c}
	q.made.Add(1)
	r.state, r.err = q.runtime.Inspect(ctx, c.id)
	switch {
	case errors.Is(r.err, ErrNoContainer) && c.purpose == toRestore:
		// Its cgroup is there, or the call would be cancelled. So it runs under another runtime.
		r.err = fmt.Errorf("%s does not know container %.12s; set --runtime-endpoint to the socket of the runtime that runs it", q.runtime.Name(), c.id)
	case errors.Is(r.err, ErrNoContainer) || r.state.Exited:
		r.gone, r.err = true, nil
	case r.err != nil:
	case !r.state.Running:
		return result{call: c, err: errNotStarted}
	case q.current(c.id) != c: // It was cancelled meanwhile, and its pod may be HP by now.
	case c.onlyIf != nil && !r.state.Immutable && c.onlyIf(r.state.Bandwidth):
		if c.first.Limit() > 0 {
			q.made.Add(1)
			_ = q.runtime.Update(ctx, c.id, c.first) // A quota above the pod's is refused on v1, and the update matters more.
		}
		q.made.Add(1)
		r.err = q.runtime.Update(ctx, c.id, c.update)
		r.updated = r.err == nil
	}
	if r.err != nil {
		q.failed.Add(1)
	}
	return r
}
