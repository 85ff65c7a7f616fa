package policy

import (
	"slices"
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

const mib = units.MiB

// story is a node of 10,000 MiB, and so with a target of 1,200.
type story struct {
	settings Settings
	hp       cgroups.MemoryUse
	pods     []Pod
	hard     bool
	// machine is what daemons hold, and active their cache in use.
	machine, active units.Bytes
	// misread is heap that the node's figures take for cache.
	misread units.Bytes
	plan    Plan
}

func holding(size units.Bytes) Pod { return Pod{Use: cgroups.MemoryUse{Anon: size * mib}} }

func (s *story) look(after time.Duration) Plan {
	all := s.hp.Plus(cgroups.MemoryUse{Anon: -s.misread, Cache: s.misread})
	for _, pod := range s.pods {
		all = all.Plus(pod.Use)
	}
	node := Node{CPUs: 4, Allocatable: 10_000 * mib, Pods: all, Available: 64*units.GiB - s.machine - all.Held(), Unused: 64*units.GiB - s.machine - s.active - all.WorkingSet()}
	s.plan = Decide(s.settings, Observation{Node: node, Pods: s.pods, Elapsed: after, HardBounds: s.hard}, s.plan.State)
	return s.plan
}

// settled looks until any growth is forgotten.
func (s *story) settled() Plan {
	for range 20 {
		s.look(time.Second)
	}
	return s.plan
}

func TestASteadyNodeTakesTheCheapestStep(t *testing.T) {
	for name, c := range map[string]struct {
		story
		want stats.MemoryAction
	}{
		"half empty":                       {story{pods: []Pod{holding(5000)}}, stats.MemoryNone},
		"85% full":                         {story{pods: []Pod{holding(8500)}}, stats.MemoryNone},
		"below the target":                 {story{pods: []Pod{holding(9300)}}, stats.MemoryClose},
		"below half of it":                 {story{pods: []Pod{holding(9500)}}, stats.MemoryKill},
		"with no BE pod to kill":           {story{hp: cgroups.MemoryUse{Anon: 9900 * mib}}, stats.MemoryClose},
		"full of a service's cold cache":   {story{hp: cgroups.MemoryUse{Cache: 5000 * mib}, pods: []Pod{holding(5000)}}, stats.MemoryNone},
		"full of a BE pod's active cache":  {story{pods: []Pod{{Use: cgroups.MemoryUse{Anon: 5000 * mib, Cache: 5000 * mib, Active: 5000 * mib}}}}, stats.MemoryConfine},
		"a service's active cache, to 96%": {story{hp: cgroups.MemoryUse{Cache: 5000 * mib, Active: 4600 * mib}, pods: []Pod{holding(5000)}}, stats.MemoryConfine},
		"and up to the kubelet's line":     {story{hp: cgroups.MemoryUse{Cache: 5000 * mib, Active: 4900 * mib}, pods: []Pod{holding(5000)}}, stats.MemoryKill},
		"or its mapped cache":              {story{hp: cgroups.MemoryUse{Cache: 5000 * mib, Mapped: 4900 * mib}, pods: []Pod{holding(5000)}}, stats.MemoryKill},
		"mapped shared memory is no cache": {story{hp: cgroups.MemoryUse{Shmem: 3000 * mib, Mapped: 3000 * mib, Cache: 3000 * mib}, pods: []Pod{holding(4000)}}, stats.MemoryNone},
		"a machine that daemons fill":      {story{machine: 60 * units.GiB, pods: []Pod{holding(3600)}}, stats.MemoryKill},
		"or their cache, for the kubelet":  {story{machine: 50 * units.GiB, active: 9 * units.GiB, pods: []Pod{holding(5000)}}, stats.MemoryKill},
		"a larger target":                  {story{settings: Settings{Headroom: units.MemoryAmount{Fixed: 4000 * mib}}, pods: []Pod{holding(8500)}}, stats.MemoryKill},
		"one larger than the node":         {story{settings: Settings{Headroom: units.MemoryAmount{Fixed: 64 * units.GiB}}, pods: []Pod{holding(4000)}}, stats.MemoryNone},
		"suppressed":                       {story{settings: Settings{Suppress: true}, pods: []Pod{holding(8500)}}, stats.MemoryConfine},
	} {
		if got := c.settled(); got.Action() != c.want {
			t.Errorf("%s: the action is %s, not %s: %+v", name, got.Action(), c.want, got.Use)
		}
	}
}

func TestAGrowingServiceGetsTheWholeTarget(t *testing.T) {
	for rate, wantAt := range map[units.Bytes]units.Bytes{50: 650, 2000: 1200} {
		s := story{hp: cgroups.MemoryUse{Anon: mib}, pods: []Pod{holding(7000)}}
		for s.settled(); len(s.plan.Kill) == 0; s.look(10 * time.Millisecond) {
			s.hp.Anon += rate * mib / 100
		}
		if at := s.plan.Use.Headroom / mib; at > wantAt || at < wantAt-25 {
			t.Errorf("at %d MiB/s the kill came at a headroom of %d MiB, not %d", rate, at, wantAt)
		}
	}
}

func TestOneOddReadingOfCacheKillsNothing(t *testing.T) {
	s := story{hp: cgroups.MemoryUse{Anon: mib}, pods: []Pod{holding(5000)}}
	s.settled()
	s.hp.Cache, s.hp.Active = 5000*mib, 5000*mib
	if plan := s.look(time.Second); len(plan.Kill) > 0 || plan.Wait != shortestWait {
		t.Errorf("the first look gives %+v", plan)
	}
	if plan := s.look(shortestWait); len(plan.Kill) != 1 {
		t.Errorf("the second look gives %+v", plan)
	}
}

// With much room a reader sets the pace, and with little the heaps of four CPUs.
func TestLooksComeFasterAsRoomShrinks(t *testing.T) {
	for held, want := range map[units.Bytes]time.Duration{100: 604, 5000: 305, 7500: 152, 8000: 97, 8500: 45, 9900: 10} {
		s := story{pods: []Pod{holding(held)}}
		if got := s.settled().Wait / time.Millisecond; got != want {
			t.Errorf("with %d MiB held the wait is %d ms, not %d", held, got, want)
		}
	}
}

func TestVictims(t *testing.T) {
	with := func(p Pod, edit func(*Pod)) Pod { edit(&p); return p }
	low := func(p *Pod) { p.Priority = -1 }
	old := func(p *Pod) { p.Ran = time.Hour }
	dying := with(holding(300), func(p *Pod) { p.Dying, p.Freeing = true, 300*mib })
	tmpfs := Pod{Use: cgroups.MemoryUse{Anon: 10 * mib, Shmem: 900 * mib}}
	unmounting := Pod{Use: cgroups.MemoryUse{Shmem: 900 * mib}, Pinned: 900 * mib, Awaited: true}
	for name, c := range map[string]struct {
		pods   []Pod
		need   units.Bytes
		hurry  bool
		chosen []int
	}{
		"no need":                          {pods: []Pod{holding(100)}},
		"the lowest priority":              {pods: []Pod{holding(900), with(with(holding(100), low), old)}, need: 50, chosen: []int{1}},
		"the least work lost":              {pods: []Pod{with(holding(900), old), holding(100)}, need: 50, chosen: []int{1}},
		"for the most memory":              {pods: []Pod{holding(100), holding(900)}, need: 50, chosen: []int{1}},
		"as many as it takes":              {pods: []Pod{holding(100), holding(100), holding(100)}, need: 150, chosen: []int{0, 1}},
		"not one that a later one spares":  {pods: []Pod{with(holding(100), low), holding(900)}, need: 500, chosen: []int{1}},
		"none while enough is being freed": {pods: []Pod{dying, holding(100)}, need: 250},
		"another when that is too little":  {pods: []Pod{dying, holding(100)}, need: 350, chosen: []int{1}},
		"or when it does not die":          {pods: []Pod{with(dying, func(p *Pod) { p.Freeing = 0 }), holding(100)}, need: 50, chosen: []int{1}},
		"not a mere sandbox":               {pods: []Pod{holding(1)}, need: 50},
		"a tmpfs, given time":              {pods: []Pod{holding(100), tmpfs}, need: 50, chosen: []int{1}},
		"but not in a hurry":               {pods: []Pod{holding(100), tmpfs}, need: 50, hurry: true, chosen: []int{0}},
		"none while a tmpfs may yet go":    {pods: []Pod{holding(100), unmounting}, need: 50},
		"unless there is no time":          {pods: []Pod{holding(100), unmounting}, need: 50, hurry: true, chosen: []int{0}},
		"never again for a tmpfs":          {pods: []Pod{holding(100), with(unmounting, func(p *Pod) { p.Awaited, p.Use.Anon = false, 10*mib })}, need: 500, chosen: []int{0}},
	} {
		if got := victims(c.pods, c.need*mib, !c.hurry); !slices.Equal(got, c.chosen) {
			t.Errorf("%s: chose %v, not %v", name, got, c.chosen)
		}
	}
	if got := EvictionOrder([]Pod{holding(100), dying, holding(1), with(holding(50), low), with(unmounting, func(p *Pod) { p.Dying = true })}); !slices.Equal(got, []int{4, 3, 0}) {
		t.Errorf("the order of eviction is %v", got)
	}
}

func TestBoundsShareWhatServicesLeave(t *testing.T) {
	caching := func(cache units.Bytes) Pod { return Pod{Use: cgroups.MemoryUse{Anon: 100 * mib, Cache: cache * mib}} }
	service := cgroups.MemoryUse{Anon: 2000 * mib, Cache: 3000 * mib, Mapped: 3000 * mib}
	for name, c := range map[string]struct {
		story
		want []units.Bytes
	}{
		// Spare is 5,000 less 100 for each pod, and 600 of it stays free.
		"one streamer": {story{pods: []Pod{caching(4900)}}, []units.Bytes{4400}},
		"two, and one that may grow at their cost": {story{pods: []Pod{caching(2500), caching(2100), caching(100)}}, []units.Bytes{2100, 2100, 4200}},
		"many":                      {story{pods: slices.Repeat([]Pod{caching(150)}, 20)}, []units.Bytes{220}},
		"too many for what is left": {story{pods: slices.Repeat([]Pod{caching(20)}, 40)}, []units.Bytes{132}},
		"many, where a bound kills": {story{hard: true, pods: slices.Repeat([]Pod{caching(150)}, 20)}, []units.Bytes{356}},
		"suppressed":                {story{settings: Settings{Suppress: true}, pods: []Pod{caching(1000), caching(0)}}, []units.Bytes{700, 4300}},
	} {
		c.hp = service
		bounds := c.settled().Bounds
		for i, want := range c.want {
			if got := bounds.For(c.pods[i].Use, 0); got != want*mib {
				t.Errorf("%s: pod %d is bounded at %v, not %dMi", name, i, got, want)
			}
		}
	}
}

func TestABoundAlwaysLeavesRoomAndRestsOnSmallChanges(t *testing.T) {
	s := story{pods: []Pod{{Use: cgroups.MemoryUse{Cache: 9500 * mib}}}}
	bound := s.settled().Bounds.For(s.pods[0].Use, 0)
	if s.hp.Anon = 20 * mib; s.settled().Bounds.For(s.pods[0].Use, bound) != bound {
		t.Error("a small change moved the bound")
	}
	for held := units.Bytes(0); len(s.plan.Kill) == 0; held += 10 * mib {
		s.pods[0].Use = cgroups.MemoryUse{Anon: held, Cache: bound - held}
		if bound = s.look(time.Second).Bounds.For(s.pods[0].Use, bound); bound < held+leastSlack {
			t.Fatalf("a pod that holds %v would stall at %v", held, bound)
		}
	}
	if s.pods[0].Use = (cgroups.MemoryUse{}); s.settled().Bounds.For(s.pods[0].Use, bound) != units.NoLimit {
		t.Error("the bound stays on an empty node")
	}
}

// While a daemon's cache grows, a heap that takes the place of a pod's cache looks like the daemon's.
func TestOnlyRoomThatLastsRaisesABound(t *testing.T) {
	for phase := range 10 {
		s := story{hp: cgroups.MemoryUse{Anon: 2000 * mib, Cache: 3000 * mib, Mapped: 3000 * mib}, pods: []Pod{{Use: cgroups.MemoryUse{Anon: 2000 * mib, Cache: 2400 * mib}}}}
		bound := func() units.Bytes { return s.look(statAge/10).Bounds.For(s.pods[0].Use, 0) }
		s.settled()
		for range phase {
			bound()
		}
		s.misread = 2000 * mib
		for range 10 {
			if got := bound(); got != 4400*mib {
				t.Fatalf("in phase %d a wrong estimate gave a bound of %v", phase, got)
			}
		}
		s.misread, s.hp.Anon = 0, 1000*mib
		if s.settled(); bound() != 5400*mib {
			t.Errorf("after the service has shrunk the bound is %v", bound())
		}
		if s.hp.Anon = 2000 * mib; bound() != 4400*mib {
			t.Errorf("after it has grown the bound is %v", bound())
		}
	}
}
