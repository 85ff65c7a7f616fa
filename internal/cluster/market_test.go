package cluster

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"gleaner.dev/gleaner/internal/resource/memory/memstats"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// market is a Planner with all offers on, and a Node that takes each of its patches.
type market struct {
	*story
	t        *testing.T
	settings Settings
	plan     *Planner
	node     corev1.Node
	// writes counts the patches, and placed the pods of the queue.
	writes, placed int
}

// newMarket returns a node with room for 7500m and 60Gi, whose agent has just started.
func newMarket(t *testing.T, maxPods int64) *market {
	m := &market{story: newStory(), t: t, settings: Settings{BatchCPU: true, BatchMemory: true}, plan: NewPlanner()}
	m.node.Status.Capacity = corev1.ResourceList{}
	m.node.Status.Allocatable = m.node.Status.Capacity
	m.set(corev1.ResourcePods, maxPods)
	m.leave(60 * units.GiB)
	return m
}

func (m *market) set(name corev1.ResourceName, amount int64) {
	m.node.Status.Capacity[name] = *resource.NewQuantity(amount, resource.DecimalSI)
}

// leave sets what services leave of the memory.
func (m *market) leave(room units.Bytes) {
	m.memory(memstats.None, memstats.Use{Heap: room, Reclaimable: room})
}

func (m *market) write() {
	patch := m.plan.Offers(&m.node)
	for name, amount := range patch {
		delete(m.node.Status.Capacity, name)
		if amount != nil {
			m.node.Status.Capacity[name] = *amount
		}
	}
	m.writes += min(len(patch), 1)
}

func (m *market) run(span time.Duration) {
	m.play(span, func(now tick) {
		m.plan.Take(now.Record, m.settings, &m.node, m.pods)
		m.write()
	})
}

// listed returns an amount on the Node, or -1 if the Node lacks the resource.
func (m *market) listed(name corev1.ResourceName) int64 {
	if amount, _, has := amountsOf[int64](&m.node, name); has {
		return amount
	}
	return -1
}

// expect checks that the Node has all offers, or none and the status gives this reason.
func (m *market) expect(want stats.WithheldReason) {
	m.t.Helper()
	var got stats.WithheldReason
	if withheld := m.plan.offers.withheld(m.plan.last, &m.node); withheld != nil {
		got = withheld.Reason
	}
	for _, name := range OfferNames {
		if got != want || (m.listed(name) > 0) != (want == "") || m.listed(name) == 0 {
			m.t.Fatalf("the reason is %q, not %q, and the Node has %d of %s", got, want, m.listed(name), name)
		}
	}
}

// addMany starts pods that are named after a prefix and their number.
func (m *market) addMany(prefix string, count int, edits ...func(*podtracker.Pod)) {
	for i := range count {
		m.add(fmt.Sprint(prefix, i), 0, edits...)
	}
}

func service(p *podtracker.Pod) { p.Class = podtracker.HP }

// placed makes a pod ask for all three resources.
func placed(memory units.Bytes) func(*podtracker.Pod) {
	return func(p *podtracker.Pod) { p.BatchCPU, p.BatchMemory, p.BatchPods, p.Ready = 10, memory, 1, true }
}

// serve is a scheduler with an endless queue of pods that ask for some memory. It returns how many it has placed.
func (m *market) serve(span time.Duration, memory units.Bytes, edits ...func(*podtracker.Pod)) (count int) {
	for range span / time.Second {
		m.run(time.Second)
		for m.fits(memory) {
			m.add(fmt.Sprint("job", m.placed), 0, append([]func(*podtracker.Pod){placed(memory)}, edits...)...)
			m.placed++
			count++
		}
	}
	return count
}

func (m *market) fits(memory units.Bytes) bool {
	var asked podtracker.Pod
	placed(memory)(&asked)
	for i := range m.pods {
		asked.BatchCPU += m.pods[i].BatchCPU
		asked.BatchMemory += m.pods[i].BatchMemory
		asked.BatchPods += m.pods[i].BatchPods
	}
	return int64(asked.BatchCPU) <= m.listed(podtracker.BatchCPU) &&
		int64(asked.BatchMemory) <= m.listed(podtracker.BatchMemory) &&
		int64(asked.BatchPods) <= m.listed(podtracker.BatchPods)
}
