package stats

import (
	"cmp"

	"gleaner.dev/gleaner/pkg/units"
)

// Ask is how far one part wants a BE pod held back in the resources of others. A figure of 0 asks for nothing.
type Ask struct {
	// Cache is the most page cache that the pod should have. It must never cost the pod its life.
	Cache units.Bytes
	// CPU is the most that each of its containers should use.
	CPU units.Millicores
}

// Asks holds an ask for each of some pods, by the ID of the pod's cgroup.
type Asks map[string]Ask

// With adds more asks to a, which may be nil. Of two for one pod, the tighter figures stand.
func (a Asks) With(more Asks) Asks {
	for id, ask := range more {
		if a == nil {
			a = Asks{}
		}
		had := a[id]
		cache := min(cmp.Or(had.Cache, ask.Cache), cmp.Or(ask.Cache, had.Cache))
		a[id] = Ask{Cache: cache, CPU: units.Tightest(had.CPU, ask.CPU)}
	}
	return a
}
