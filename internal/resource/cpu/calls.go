package cpu

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/util/workqueue"

	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/runtimes"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	callTimeout = 10 * time.Second
	callWorkers = 4
	// adjustmentsPerSecond bounds quota changes through the runtime, each of which runs runc.
	adjustmentsPerSecond = 10
)

// purpose is why the runtime is called.
type purpose int

const (
	toIdentify purpose = iota
	toCheck
	toUpdate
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

// result is how a call went. A call that failed is tried again until it is replaced or cancelled.
type result struct {
	*call
	// state is the record before any update.
	state         runtimes.ContainerState
	gone, updated bool
	err           error
}

var errNotStarted = errors.New("the container has not started yet")

// callQueue runs calls off the loop's goroutine: one at a time for a container, with backoff.
type callQueue struct {
	runtime runtimes.Runtime
	queue   workqueue.TypedRateLimitingInterface[string]
	// post hands a result to the loop, and returns false once that is closed.
	post func(result) bool
	stop func()

	made, failed atomic.Int64

	// adjustments and down belong to the loop. down is why the runtime does not answer, if it does not.
	adjustments *rate.Limiter
	down        error

	mu      sync.Mutex
	pending map[string]*call
}

// newCallQueue has the loop call onResult, unless the call was replaced or cancelled meanwhile.
func newCallQueue(
	runtime runtimes.Runtime, post func(resource.Task) bool, onResult func(result, time.Time),
) *callQueue {
	q := &callQueue{
		runtime:     runtime,
		pending:     map[string]*call{},
		adjustments: rate.NewLimiter(adjustmentsPerSecond, adjustmentsPerSecond),
		queue: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedMaxOfRateLimiter(
			workqueue.NewTypedItemExponentialFailureRateLimiter[string](10*time.Millisecond, 5*time.Second),
			&workqueue.TypedBucketRateLimiter[string]{Limiter: rate.NewLimiter(50, 300)},
		)),
	}
	q.post = func(r result) bool {
		return post(func(now time.Time) {
			if q.current(r.id) == r.call {
				if r.err == nil {
					q.cancel(r.id)
				}
				onResult(r, now)
			}
		})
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

// current returns the container's pending call, or nil. A call is pending until it is cancelled, or
// the loop takes its success.
func (q *callQueue) current(id string) *call {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.pending[id]
}

func (q *callQueue) has(id string) bool { return q.current(id) != nil }

// mayAdjust reports whether a quota may be changed through the runtime now. Half of the allowance is kept for cuts.
func (q *callQueue) mayAdjust(id string, found, want units.Bandwidth, now time.Time) bool {
	grows := found.Limit() > 0 && want.Limit() > found.Limit()
	return !q.has(id) && (!grows || q.adjustments.TokensAt(now) >= adjustmentsPerSecond/2) && q.adjustments.AllowN(now, 1)
}

// probe keeps a question open to a runtime that is down, about a container that none has. The call
// that found it out may have ended with its container, and a quiet node makes no other.
func (q *callQueue) probe() {
	q.mu.Lock()
	idle := len(q.pending) == 0
	q.mu.Unlock()
	if q.down != nil && idle {
		q.submit(&call{id: strings.Repeat("0", 64), purpose: toIdentify})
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
	return errors.Is(r.err, errNotStarted) || q.post(r)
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
	case errors.Is(r.err, runtimes.ErrNoContainer) && c.purpose == toRestore:
		// Its cgroup is there, or the call would be cancelled. So it runs under another runtime.
		r.err = fmt.Errorf("%s does not know container %.12s; "+
			"set --runtime-endpoint to the socket of the runtime that runs it", q.runtime.Name(), c.id)
	case errors.Is(r.err, runtimes.ErrNoContainer) || r.state.Exited:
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

func (s *shared) runtimeName() string {
	if s.options.Runtime == nil {
		return "none"
	}
	return s.options.Runtime.Name()
}

func (c *part) onRuntimeEvent(event runtimes.Event, now time.Time) {
	switch k := c.containers[event.ID]; {
	case event.Type == runtimes.Connected:
		c.noteRuntime(nil)
	case event.Type == runtimes.Disconnected:
		c.noteRuntime(errors.New("its stream of events ended"))
	case k == nil: // An HP pod's, or its cgroup has yet to be noticed. The next tick asks about that.
	case event.Type == runtimes.Started:
		k.started = now
		k.ask()
	default:
		c.calls.cancel(k.id)
		k.on(processEnded)
		c.enforce([]*pod{k.pod}, now)
	}
}

func (c *part) onResult(r result, now time.Time) {
	// A failed update is about one container, and says nothing of the runtime.
	if r.err == nil || !r.state.Running {
		c.noteRuntime(r.err)
	}
	switch k := c.containers[r.id]; {
	case k == nil:
	case r.err == nil:
		taken := k.onAnswer(r, now)
		if taken {
			k.pod.enforce(now)
		}
	case r.state.Running:
		k.onRefusal(r.err)
	}
}

// noteRuntime logs that the runtime has stopped answering, or answers again.
func (c *part) noteRuntime(err error) {
	switch {
	case err != nil && c.calls.down == nil:
		c.Log.Warn("the container runtime does not answer; quotas are written directly meanwhile", "error", err)
	case err == nil && c.calls.down != nil:
		c.Log.Info("the container runtime answers again")
	}
	c.calls.down = err
}
