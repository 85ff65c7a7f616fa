package stats

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

// NamespaceUse is what a namespace's BE pods got, and what became of them.
type NamespaceUse struct {
	Namespace string            `json:"namespace" influx:"namespace_use.namespace_name" help:"The namespace."`
	Used      units.CPUSeconds  `json:"cpuSeconds" influx:"namespace_use.cpu_seconds" metric:"namespace_cpu_seconds_total{be_namespace=.Namespace}" help:"CPU time that a namespace's BE pods used."`
	Throttled units.CPUSeconds  `json:"throttledSeconds" influx:"namespace_use.throttled_seconds" metric:"namespace_throttled_seconds_total{be_namespace=.Namespace}" help:"Time for which a quota kept a namespace's BE pods waiting, added up over the CPUs."`
	HeldBack  units.PodSeconds  `json:"heldBackSeconds" influx:"namespace_use.held_back_seconds" metric:"namespace_held_back_seconds_total{be_namespace=.Namespace}" help:"Time that a namespace's BE pods lost by getting less CPU than they wanted within their own limits, added up over the pods."`
	Memory    units.ByteSeconds `json:"memoryByteSeconds" influx:"namespace_use.memory_byte_seconds" metric:"namespace_memory_byte_seconds_total{be_namespace=.Namespace}" help:"The working set of a namespace's BE pods, times how long they had it."`
	Evictions int64             `json:"evictions" influx:"namespace_use.evictions" metric:"namespace_evictions_total{be_namespace=.Namespace}" help:"A namespace's BE pods that the agent evicted."`
	Kills     int64             `json:"kills" influx:"namespace_use.kills" metric:"namespace_kills_total{be_namespace=.Namespace}" help:"Kills of a namespace's BE pods for memory."`
}

// Plus returns the sum, under more's name.
func (u NamespaceUse) Plus(more NamespaceUse) NamespaceUse {
	more.Used += u.Used
	more.Throttled += u.Throttled
	more.HeldBack += u.HeldBack
	more.Memory += u.Memory
	more.Evictions += u.Evictions
	more.Kills += u.Kills
	return more
}

// Accounts has one use for each namespace, in the order of their names.
type Accounts []NamespaceUse

// Add charges a namespace. A use of nothing opens no account.
func (a *Accounts) Add(use NamespaceUse) {
	byName := func(u NamespaceUse, name string) int { return strings.Compare(u.Namespace, name) }
	i, found := slices.BinarySearchFunc(*a, use.Namespace, byName)
	if found {
		(*a)[i] = (*a)[i].Plus(use)
	} else if use != (NamespaceUse{Namespace: use.Namespace}) {
		*a = slices.Insert(*a, i, use)
	}
}

const (
	// /metrics names at most mostNamespaces: a CI system can make one up for each job. The one that has been
	// idle for longest makes way, once every scraper has had time to read its last value.
	mostNamespaces  = 64
	scrapedWithin   = 10 * time.Minute
	otherNamespaces = "(other)"
)

// namespaceTotals are the counters of /metrics.
type namespaceTotals struct {
	mu     sync.Mutex
	totals map[string]NamespaceUse
	// active holds when each but otherNamespaces last grew.
	active map[string]time.Time
	// retired adds up those that have made way. In a counter, they would be counted twice.
	retired NamespaceUse
}

func (n *namespaceTotals) add(r *Record) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.totals == nil {
		n.totals, n.active = map[string]NamespaceUse{}, map[string]time.Time{}
	}
	for _, use := range r.Namespaces {
		_, named := n.active[use.Namespace]
		named = named || n.makeRoom(r.Time)
		if named {
			n.active[use.Namespace] = r.Time
		} else {
			use.Namespace = otherNamespaces
		}
		n.totals[use.Namespace] = n.totals[use.Namespace].Plus(use)
	}
}

func (n *namespaceTotals) makeRoom(now time.Time) bool {
	if len(n.active) < mostNamespaces {
		return true
	}
	byActivity := func(a, b string) int { return n.active[a].Compare(n.active[b]) }
	idlest := slices.MinFunc(slices.Collect(maps.Keys(n.active)), byActivity)
	if now.Sub(n.active[idlest]) < scrapedWithin {
		return false
	}
	n.retired = n.retired.Plus(n.totals[idlest])
	delete(n.active, idlest)
	delete(n.totals, idlest)
	return true
}

func (n *namespaceTotals) all() []NamespaceUse {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Collect(maps.Values(n.totals))
}

// sinceStart leaves nothing out.
func (n *namespaceTotals) sinceStart() (accounts Accounts) {
	n.mu.Lock()
	defer n.mu.Unlock()
	accounts.Add(n.retired.Plus(NamespaceUse{Namespace: otherNamespaces}))
	for _, use := range n.totals {
		accounts.Add(use)
	}
	return accounts
}
