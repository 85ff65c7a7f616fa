package cluster

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

func (m *market) hold(amount units.Bytes, names ...string) {
	if m.mem.Held == nil {
		m.mem.Held = map[types.UID]units.Bytes{}
	}
	for _, name := range names {
		m.mem.Held[types.UID("uid-"+name)] = amount
	}
}

func (m *market) expectExcess(after time.Duration, want units.Bytes, why string) {
	m.t.Helper()
	m.run(after)
	if got := m.plan.offers.memory.state.Excess; got != want {
		m.t.Fatalf("%s: pods count for %v more than they ask for, not %v", why, got, want)
	}
}

func TestANodeFillsInFewSteps(t *testing.T) {
	m := newMarket(t, 250)
	m.run(time.Minute)
	m.writes = 0
	if got := m.serve(quietFor, units.MiB); got != int(firstBatch) {
		t.Errorf("%d pods came at first", got)
	}
	m.serve(40*time.Second, units.MiB)
	if len(m.pods) != 238 || m.writes > 6 {
		t.Errorf("%d pods came, with %d writes", len(m.pods), m.writes)
	}
}

func TestPodsThatNeverStartHoldNoneUpForLong(t *testing.T) {
	m := newMarket(t, 250)
	m.run(time.Minute)
	if got := m.serve(3*sizeWithin, units.MiB, func(p *podtracker.Pod) { p.Ready = false }); got != 3*int(firstBatch) {
		t.Errorf("%d pods came", got)
	}
}

func TestOnePodMayLeakAndTwoAreAPattern(t *testing.T) {
	m := newMarket(t, 110)
	m.addMany("job", 2, placed(units.GiB))
	m.add("not started", 0, placed(units.GiB), func(p *podtracker.Pod) { p.Ready = false })
	m.add("of another team", 0, placed(units.GiB), func(p *podtracker.Pod) { p.Ready, p.Namespace = false, "other" })
	m.hold(9*units.GiB, "job0")
	m.expectExcess(time.Minute, 8*units.GiB, "one pod is over")
	m.hold(4*units.GiB, "job1")
	m.expectExcess(time.Second, (8+3+3)*units.GiB, "two are")
	m.hold(0, "job0")
	m.expectExcess(10*time.Second, (8+3+3)*units.GiB, "a pod's processes have exited")
	m.remove("job0")
	m.remove("job1")
	m.expectExcess(offerWindow-time.Second, 3*units.GiB, "both have gone")
	m.expectExcess(2*time.Minute, 0, "and are forgotten")
}

func TestNewsDoesNotWaitForThePauseAfterEarlierWrites(t *testing.T) {
	s := newStage(t, Settings{BatchCPU: true}, "", "11250")
	for i := range 20 {
		s.add("large", 0, asking(12000))
		if got := s.run(time.Second); len(got) != 1 {
			t.Fatalf("the offer was not withdrawn at once in round %d", i)
		}
		s.remove("large")
		s.expect(time.Second, "resource 11250")
	}
}

func TestAFirstTickWithoutAMeasurementKeepsTheOffer(t *testing.T) {
	m := newMarket(t, 110)
	m.run(time.Minute)
	m.plan = NewPlanner()
	m.mem.Use = nil
	m.add("old agent", 0, service, func(p *podtracker.Pod) { p.MemoryRequest = 48 * units.MiB })
	m.run(time.Second)
	m.remove("old agent")
	m.run(time.Second)
	m.expect("")
}
