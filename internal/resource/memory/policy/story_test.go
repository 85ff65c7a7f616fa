package policy

import (
	"time"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

const mib, gib = units.MiB, units.GiB

// story is a node with one service. Unless it has a size, it has 10,000 MiB and so a target of 1,200.
type story struct {
	settings Settings
	size     units.Bytes
	hp       cgroups.MemoryUse
	// limit is the service's, or 0 for none.
	limit units.Bytes
	probe Probe
	pods  []Pod
	// ended is the cache of pods that have gone.
	ended units.Bytes
	// machine is what daemons hold, and active their active cache.
	machine, active units.Bytes
	// misread is heap that the node's figures take for cache.
	misread      units.Bytes
	hard, canAsk bool

	now     time.Time
	freed   units.Bytes
	seen    Observation
	plan    Plan
	chooser CacheChooser
}

func holding(size units.Bytes) Pod { return Pod{Use: cgroups.MemoryUse{Anon: size * mib}} }

func with(p Pod, edit func(*Pod)) Pod {
	edit(&p)
	return p
}

func asking(size units.Bytes) func(*Pod) { return func(p *Pod) { p.Asked = size * mib } }

func reserving(size units.Bytes) func(*Pod) {
	return func(p *Pod) { p.Reserved, p.Asked = size*mib, size*mib }
}

func (s *story) look(after time.Duration) Plan {
	if s.now.IsZero() {
		s.now = time.Unix(1e9, 0)
	}
	if s.size == 0 {
		s.size = 10_000 * mib
	}
	s.now = s.now.Add(after)
	all := s.hp.Plus(cgroups.MemoryUse{Anon: -s.misread, Cache: s.misread + s.ended, Active: s.ended})
	for _, pod := range s.pods {
		all = all.Plus(pod.Use)
	}
	service := Service{Use: s.hp, Entitled: units.NoLimit, Probe: &s.probe}
	if s.limit > 0 {
		service.Entitled = s.limit
	}
	left := s.size + 54*gib - s.machine
	s.seen = Observation{
		Node: Node{
			CPUs: 4, Allocatable: s.size, All: all, DaemonCache: s.active,
			Available: left - all.Held(), Unused: left - s.active - all.WorkingSet(),
		},
		Now: s.now, Pods: s.pods, Services: []Service{service}, Freed: s.freed, HardBounds: s.hard, CanReclaim: s.canAsk,
	}
	s.freed = 0
	s.plan = Decide(s.settings, s.seen, s.plan.State)
	return s.plan
}

// settled looks until any growth is forgotten, and every grace period is over.
func (s *story) settled() Plan {
	for range 100 {
		s.look(time.Second)
	}
	return s.plan
}

// ask takes what the policy asks for out of the cache, and returns how much that was.
func (s *story) ask() (sum units.Bytes) {
	for _, request := range s.chooser.Choose(s.settings, s.seen, s.plan) {
		sum += request.Amount
		switch request.From {
		case EndedPods:
			s.ended -= request.Amount
		case Daemons:
			s.active -= request.Amount
		default:
			s.hp.Cache -= request.Amount
			s.hp.Active = min(s.hp.Active, s.hp.Cache)
			s.hp.Mapped = min(s.hp.Mapped, s.hp.Cache)
		}
	}
	return sum
}

// readBack has the service read what it misses of so much cache.
func (s *story) readBack(uses units.Bytes) {
	missing := max(uses-s.hp.Cache, 0)
	s.hp.Cache += missing
	s.hp.Refaulted += missing
}

// play runs some seconds in which the service uses so much cache. It reports whether any pod had to go.
func (s *story) play(span time.Duration, uses units.Bytes) (taken bool) {
	for range span / time.Second {
		s.readBack(uses)
		plan := s.look(time.Second)
		taken = taken || len(plan.Kill) > 0 || plan.Evict
		s.ask()
	}
	return taken
}
