package policy

import (
	"slices"
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

func TestVictims(t *testing.T) {
	now := time.Unix(1e9, 0)
	low := func(p *Pod) { p.Priority = -1 }
	old := func(p *Pod) { p.Ran = time.Hour }
	killed := func(ago time.Duration) Pod {
		return with(holding(300), func(p *Pod) {
			p.Exit = Plan{}.NewExit(now.Add(-ago), 300*mib)
			p.Exit.Advance(now, 300*mib)
		})
	}
	tmpfs := Pod{Use: cgroups.MemoryUse{Anon: 10 * mib, Shmem: 900 * mib}}
	unmounting := Pod{Use: cgroups.MemoryUse{Shmem: 900 * mib}, Pinned: 900 * mib, Awaited: true}
	restarted := with(unmounting, func(p *Pod) { p.Awaited, p.Use.Anon = false, 10*mib })
	for name, c := range map[string]struct {
		pods   []Pod
		need   units.Bytes
		hurry  bool
		chosen []int
	}{
		"no need": {pods: []Pod{holding(100)}},
		"the lowest priority": {
			pods: []Pod{holding(900), with(with(holding(100), low), old)}, need: 50, chosen: []int{1},
		},
		"furthest over what it asked for": {
			pods: []Pod{with(holding(700), asking(800)), with(with(holding(2200), asking(64)), old)}, need: 50, chosen: []int{1},
		},
		"and not the largest": {
			pods: []Pod{with(holding(2200), asking(2100)), with(holding(700), old)}, need: 50, chosen: []int{1},
		},
		"of those, the least work lost": {
			pods: []Pod{with(holding(900), old), holding(880)}, need: 50, chosen: []int{1},
		},
		"also among those that are not": {
			pods: []Pod{with(with(holding(900), asking(900)), old), with(holding(100), asking(200))}, need: 50, chosen: []int{1},
		},
		"one that holds sockets": {
			pods:   []Pod{holding(100), {Use: cgroups.MemoryUse{Anon: mib, Kernel: 900 * mib}}},
			need:   50,
			hurry:  true,
			chosen: []int{1},
		},
		"as many as it takes": {
			pods: []Pod{holding(100), holding(100), holding(100)}, need: 150, chosen: []int{0, 1},
		},
		"not one that a later one spares": {
			pods: []Pod{with(holding(100), low), holding(900)}, need: 500, chosen: []int{1},
		},
		"none while enough is being freed": {pods: []Pod{killed(0), holding(100)}, need: 250, hurry: true},
		"another when that is too little":  {pods: []Pod{killed(0), holding(100)}, need: 350, chosen: []int{1}},
		"none for a slow runtime":          {pods: []Pod{killed(time.Minute), holding(100)}, need: 50},
		"unless a service cannot wait": {
			pods: []Pod{killed(time.Second), holding(100)}, need: 50, hurry: true, chosen: []int{1},
		},
		"not a mere sandbox":            {pods: []Pod{holding(1)}, need: 50},
		"a tmpfs, given time":           {pods: []Pod{holding(100), tmpfs}, need: 50, chosen: []int{1}},
		"but not in a hurry":            {pods: []Pod{holding(100), tmpfs}, need: 50, hurry: true, chosen: []int{0}},
		"none while a tmpfs may yet go": {pods: []Pod{holding(100), unmounting}, need: 50},
		"unless there is no time": {
			pods: []Pod{holding(100), unmounting}, need: 50, hurry: true, chosen: []int{0},
		},
		"never again for what a kill leaves": {pods: []Pod{holding(100), restarted}, need: 500, chosen: []int{0}},
	} {
		by := deadline{now: now, forExits: time.Hour, newRemovals: true}
		if c.hurry {
			by = deadline{now: now, forExits: shortestExit}
		}
		if got := chooseVictims(c.pods, shortfall{c.need * mib, c.need * mib}, figures{}, by); !slices.Equal(got, c.chosen) {
			t.Errorf("%s: chose %v, not %v", name, got, c.chosen)
		}
	}
	got := Plan{}.EvictionOrder([]Pod{holding(100), holding(1), with(holding(50), low), unmounting})
	if !slices.Equal(got, []int{3, 2, 0}) {
		t.Errorf("the order of eviction is %v", got)
	}
}

// Each victim exits on one CPU, at 3 GiB a second.
func TestALargeVictimCountsAtItsMeasuredRate(t *testing.T) {
	for rate, want := range map[units.Bytes]int{1 * gib: 1, 8 * gib: 3} {
		s := story{size: 512 * gib, pods: slices.Repeat([]Pod{holding(120 << 10)}, 4)}
		s.settled()
		kills := 0
		for s.hp.Anon < 100*gib {
			s.hp.Anon += rate / 100
			for i := range s.pods {
				if pod := &s.pods[i]; pod.Exit != nil {
					pod.Use.Anon = max(pod.Use.Anon-3*gib/100, 0)
					s.freed += pod.Exit.Advance(s.now.Add(ShortestWait), pod.Use.Anon)
				}
			}
			plan := s.look(ShortestWait)
			if plan.Use.Headroom < 0 {
				t.Fatalf("at %v a second the node ran out, after %d kills", rate, kills)
			}
			for _, i := range plan.Kill {
				s.pods[i].Exit = plan.NewExit(s.now, s.pods[i].Use.Anon)
				kills++
			}
		}
		if kills != want {
			t.Errorf("at %v a second it took %d kills, not %d", rate, kills, want)
		}
	}
}

func TestARemovalThatHasBegunIsWaitedFor(t *testing.T) {
	s := story{pods: slices.Repeat([]Pod{{Use: cgroups.MemoryUse{Anon: 20 * mib, Shmem: 2300 * mib}}}, 4)}
	s.settled()
	s.pods[0] = Pod{Use: cgroups.MemoryUse{Shmem: 2300 * mib}, Pinned: 2300 * mib, Awaited: true}
	const rate = 150 * mib
	for len(s.look(100*time.Millisecond).Kill) == 0 {
		s.hp.Anon += rate / 10
	}
	if left := s.plan.Use.Headroom.At(rate); left > time.Second || left < time.Second/2 {
		t.Errorf("another pod was killed %v before memory would have run out", left)
	}
}

// The runtime carries out ten kills a second, which is less than the service takes.
func TestKillsThatWaitForTheRuntimeAreCountedOn(t *testing.T) {
	const size, growth = 100 * mib, 5000 * mib
	s := story{size: 16 * gib, pods: slices.Repeat([]Pod{holding(size / mib)}, 140)}
	s.settled()
	var queue []int
	for look := range 1000 {
		s.hp.Anon = min(s.hp.Anon+13*mib, growth)
		if look%10 == 0 && len(queue) > 0 {
			s.pods[queue[0]] = Pod{}
			s.freed, queue = size, queue[1:]
		}
		for _, i := range queue {
			s.pods[i].Exit.Advance(s.now, size)
		}
		plan := s.look(ShortestWait)
		for _, i := range plan.Kill {
			s.pods[i].Exit = plan.NewExit(s.now, size)
			queue = append(queue, i)
		}
	}
	if use := s.plan.Use; use.Headroom > use.Target+size || len(queue) > 0 {
		t.Errorf("in the end %v, and %d kills wait", use, len(queue))
	}
}
