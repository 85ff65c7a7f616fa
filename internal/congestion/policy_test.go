package congestion

import (
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// story has one service on one queue. Package test/sim/disks tries many more, with noise.
type story struct {
	*testing.T
	policy  Policy
	queue   Queue
	service Service
	seen    Observation
	// wanted is the load that BE pods would make, and harm what a load does.
	wanted   Load
	harm     func(Load) Harm
	requests Rate
	usual    time.Duration
}

func inTurn(load Load) Harm { return Harm(load) / 50 }

func capped(load Load) Harm {
	if load > 900 {
		return 20
	}
	return 0
}

func harmless(Load) Harm { return 0 }

func newStory(t *testing.T, harm func(Load) Harm) *story {
	s := &story{T: t, harm: harm, requests: 100, usual: 200 * time.Microsecond}
	s.service.Queues = []*Queue{&s.queue}
	s.seen = Observation{Elapsed: time.Second, Queues: s.service.Queues, Services: []*Service{&s.service}}
	return s
}

// run returns for how many seconds there was a bound.
func (s *story) run(seconds int) (bounded int) {
	for range seconds {
		s.queue.Load = tighter(s.wanted, s.queue.Bound)
		if s.wanted == 0 {
			s.queue.Load = 0
		}
		s.queue.Pressing = s.queue.Bounded() && s.queue.Load >= s.queue.Bound/2
		share := s.usual.Seconds() * float64(s.requests) * float64(1+s.harm(s.queue.Load))
		s.service.Wait = Wait{Requests: s.requests, Share: units.Percent(100 * share)}
		s.policy.Decide(s.seen)
		if s.queue.Bounded() {
			bounded++
		}
	}
	return bounded
}

func (s *story) want(least, most Load, why string) {
	if s.Helper(); s.queue.Bound < least || s.queue.Bound > most {
		s.Fatalf("%s: the bound is %v, and should be from %v to %v", why, s.queue.Bound, least, most)
	}
}

func TestTheBoundSettlesWithinTenSeconds(t *testing.T) {
	for name, c := range map[string]struct {
		harm        func(Load) Harm
		least, most Load
	}{"in turn": {inTurn, 9, 14}, "capped": {capped, 650, 900}} {
		for _, agentFirst := range []int{0, 5} {
			s := newStory(t, c.harm)
			s.run(agentFirst)
			s.wanted = 1000
			s.run(11)
			s.want(c.least, c.most, name)
			s.run(25)
			s.want(c.least, c.most, name+", at rest")
		}
	}
}

func TestACutThatDoesNotHelpIsUndoneAtOnce(t *testing.T) {
	s := newStory(t, harmless)
	s.wanted = 1000
	s.usual = 5 * time.Millisecond
	if bounded := s.run(600); bounded != 2 {
		t.Errorf("with no usual wait, there was a bound for %d s", bounded)
	}
	s.usual *= 10
	if bounded := s.run(600); bounded == 0 || bounded > 5 {
		t.Errorf("the service has slowed by itself, and there was a bound for %d s", bounded)
	}
}

func TestOneBadSecondLeavesNoCeiling(t *testing.T) {
	s := newStory(t, harmless)
	s.run(5)
	s.wanted, s.harm = 1000, capped
	s.run(1)
	s.want(1, 100, "it is suspect")
	s.harm = harmless
	s.run(10)
	s.want(0, 0, "it has not happened again")
}

func TestABurstThatGetsPastTheBoundSetsNoCeiling(t *testing.T) {
	for _, burst := range []Load{0.6, 900} {
		s := newStory(t, capped)
		s.run(5)
		s.wanted = 1000
		s.run(2)
		s.want(30, 50, "the first step has been taken")
		s.queue.Load = burst
		s.service.Share *= 20
		s.policy.Decide(s.seen)
		s.run(20)
		s.want(650, 900, "it was only a burst")
	}
}

func TestTheBoundGoesWithTheServicesRequests(t *testing.T) {
	s := newStory(t, inTurn)
	s.wanted = 1000
	s.run(20)
	s.requests = 0
	s.run(4)
	s.want(9, 14, "it may only pause")
	s.run(9)
	s.want(0, 0, "it has gone quiet")
}

func TestACeilingIsTriedAgainAfterARest(t *testing.T) {
	s := newStory(t, capped)
	s.wanted = 1000
	s.run(20)
	s.harm = harmless
	s.run(4 * 60)
	s.want(650, 900, "the last step did much harm")
	s.run(70)
	s.want(0, 0, "the queue has become faster")
}

func TestASpellOfOthersLoadDoesNotBecomeUsual(t *testing.T) {
	s := newStory(t, inTurn)
	s.run(10)
	s.usual *= 50
	s.run(3)
	s.usual /= 50
	s.wanted = 1000
	s.run(12)
	s.want(9, 20, "the writer does harm")
}

func TestAnSLOMovesTheBoundOnAQueueThatNoServiceUses(t *testing.T) {
	s := newStory(t, harmless)
	s.wanted, s.seen.Services = 1000, nil
	for _, step := range []struct {
		band       stats.Band
		recovering bool
		seconds    int
		want       Load
	}{
		{stats.Shrinking, true, 2, 250}, {stats.AtMinimum, true, 1, 1}, {stats.Holding, true, 9, 1},
		{stats.Growing, true, 60, 500}, {stats.Growing, false, 9, 0},
	} {
		s.seen.Band, s.seen.Recovering = step.band, step.recovering
		s.run(step.seconds)
		s.want(step.want, step.want, string(step.band))
	}
}

func TestSuppressIsTheFloor(t *testing.T) {
	s := newStory(t, harmless)
	s.wanted, s.seen.Suppress = 1000, true
	s.run(60)
	s.want(Floor, Floor, "in suppress mode")
	s.seen.Suppress = false
	s.run(1)
	s.want(0, 0, "after it")
}

func TestABoundThatIsNotAppliedGoesByKnownWaitsOnly(t *testing.T) {
	s := newStory(t, inTurn)
	s.queue.Unbounded = true
	s.wanted = 1000
	if s.run(9) > 0 {
		t.Error("it would cut, and knows no usual wait")
	}
	s.wanted = 0
	s.run(3)
	s.wanted = 1000
	s.run(1)
	s.want(9, 14, "it knows")
}
