package stats

import (
	"maps"
	"sync"
	"time"
)

// tagAge is how long a name must be in use on a node before it is written as a tag. InfluxDB 1.8
// takes 100,000 values of a tag and a million series, while a CI system can make up a new pod,
// container and namespace name for each job. Few jobs last this long.
const tagAge = 2 * time.Hour

// nameAges knows for how long the names of namespaces, pods and containers have been in use. A name
// that pod after pod uses grows old too.
type nameAges struct {
	mu   sync.Mutex
	used map[taggedName]period
}

type taggedName struct{ tag, namespace, value string }

type period struct{ first, last time.Time }

// lasting notes that a container which runs since started has this name, and reports whether the
// name is old enough for a tag. started is zero if it is unknown.
func (n *nameAges) lasting(name taggedName, started, now time.Time) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.used == nil {
		n.used = map[taggedName]period{}
	}
	first := now
	for _, earlier := range []time.Time{started, n.used[name].first} {
		if !earlier.IsZero() && earlier.Before(first) {
			first = earlier
		}
	}
	n.used[name] = period{first, now}
	return now.Sub(first) >= tagAge
}

// forgetUnused drops the names that nothing has used for tagAge.
func (n *nameAges) forgetUnused(now time.Time) {
	n.mu.Lock()
	defer n.mu.Unlock()
	maps.DeleteFunc(n.used, func(_ taggedName, p period) bool { return now.Sub(p.last) > tagAge })
}
