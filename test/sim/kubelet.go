package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

// The agent may evict in one of these namespaces.
const grantedNamespace, otherNamespace = "batch", "default"

// placedPriority is that of a BE pod which lives on batch resources.
const placedPriority = -100

type kubelet struct {
	nextLook time.Duration
	started  int
}

// Start runs a pod at once, as if the scheduler had found room for it.
func (n *Node) Start(spec Spec) *Pod {
	n.kubelet.started++
	name := fmt.Sprint("batch-", n.kubelet.started)
	p := &Pod{Spec: spec, bound: units.NoLimit, startAt: n.now, endAt: never, unmountAt: never}
	p.object = podtracker.Pod{
		Namespace:     otherNamespace,
		Class:         podtracker.BE,
		Created:       n.clock(),
		Placed:        n.clock(),
		Ready:         true,
		ReadySince:    n.clock(),
		MemoryRequest: spec.Request,
		BatchMemory:   spec.BatchMemory,
		BatchCPU:      spec.BatchCPU,
		Containers:    []podtracker.Container{{ID: "main"}},
	}
	if spec.Service {
		name = fmt.Sprint("service-", n.kubelet.started)
		p.object.Class = podtracker.HP
	} else if spec.Request == 0 {
		p.object.Priority = placedPriority
	}
	p.object.Name = name
	p.object.UID = types.UID(name)
	if spec.BatchMemory > 0 && n.has(SlotOffers) {
		p.object.BatchPods = 1
	}
	if spec.Evictable {
		p.object.Namespace = grantedNamespace
	}
	if spec.Lasts > 0 {
		p.endAt = n.now + spec.Lasts
	}
	n.pods = append(n.pods, p)
	n.cluster.objects = nil
	n.markChange()
	return p
}

// Grow has a pod's heap change to a size.
func (n *Node) Grow(p *Pod, to units.Bytes, rate units.Throughput) {
	p.Heap = to
	p.Rate = rate
}

// ReadTwice has a pod read files twice, which makes their cache active, and then never again.
func (n *Node) ReadTwice(p *Pod, amount units.Bytes, rate units.Throughput) {
	p.unread += amount
	p.scanRate = rate
}

// kill ends a pod's processes after a delay.
func (n *Node) kill(p *Pod, delay time.Duration) {
	p.killed = true
	p.endAt = min(p.endAt, n.now+delay)
	n.markChange()
}

// terminate deletes a pod.
func (n *Node) terminate(p *Pod, grace time.Duration) {
	p.object.Terminating = true
	p.endAt = min(p.endAt, n.now+grace)
	n.cluster.objects = nil
	n.markChange()
}

// followPods restarts, tears down and removes the pods whose processes have gone.
func (n *Node) followPods() {
	anyGone := false
	for _, p := range n.pods {
		switch {
		case n.now < p.endAt || p.heap > 0:
			// Its processes are still there.
		case p.killed && p.Restarts && !p.object.Terminating:
			n.restart(p)
		case p.unmountAt == never:
			p.unmountAt = n.now + n.between(shortestTeardown, longestTeardown)
		case n.now >= p.unmountAt && p.tmpfs == 0:
			p.gone = true
			anyGone = true
			n.scheduler.ended(p, &n.Outcome)
			n.leftover.streamed += p.cache.streamed
			n.leftover.idle += p.cache.active()
		}
	}
	if anyGone {
		n.pods = slices.DeleteFunc(n.pods, func(p *Pod) bool { return p.gone })
		n.cluster.objects = nil
		n.markChange()
	}
}

// restart starts a killed pod again after the kubelet's back-off.
func (n *Node) restart(p *Pod) {
	p.killed = false
	p.backoff = min(max(2*p.backoff, shortestBackoff), longestBackoff)
	p.startAt = n.now + p.backoff
	n.After(p.backoff, n.markChange)
	p.endAt = never
	if p.Lasts > 0 {
		p.endAt = p.startAt + p.Lasts
	}
}

// lookAsKubelet evicts one pod if the working set, which has active cache in it, is above what is allocatable.
func (n *Node) lookAsKubelet() {
	if n.now < n.kubelet.nextLook {
		return
	}
	skipped := (n.now - n.kubelet.nextLook).Truncate(kubeletLook)
	n.kubelet.nextLook += skipped + kubeletLook
	if n.usage().WorkingSet() <= n.Size.Allocatable() {
		return
	}
	candidates := slices.DeleteFunc(slices.Clone(n.pods), func(p *Pod) bool { return p.unmountAt != never })
	if len(candidates) == 0 {
		return
	}
	victim := slices.MinFunc(candidates, kubeletOrder)
	if victim.Service {
		n.breach(ServiceLost, "the kubelet evicted "+victim.object.Name)
	} else {
		n.Outcome.EvictedByKubelet++
	}
	victim.object.Disrupted = true
	n.terminate(victim, 0)
}

// kubeletOrder puts pods that are over their requests first, then the lowest priority, then the furthest over.
func kubeletOrder(a, b *Pod) int {
	over := func(p *Pod) units.Bytes { return p.use().WorkingSet() - p.Request }
	isOver := func(p *Pod) int { return max(cmp.Compare(over(p), 0), 0) }
	return cmp.Or(
		cmp.Compare(isOver(b), isOver(a)), cmp.Compare(a.object.Priority, b.object.Priority), cmp.Compare(over(b), over(a)),
	)
}
