package stats

import (
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// tagAge is how long a name must be in use on a node before it is written as a tag. InfluxDB 1.8
// takes 100,000 values of a tag and a million series, while a CI system can make up a new pod,
// container and namespace name for each job. Few jobs last this long.
const tagAge = 2 * time.Hour

// What people group by cannot wait that long. So earlyBurst names of namespaces and applications are tags at
// once, and then one more in each tagAge. They stay so through a pause of earlyPause, as a nightly job makes.
const earlyBurst, earlyPause = 64, 8 * 24 * time.Hour

// nameAges knows for how long the names of namespaces, pods and containers have been in use. A name
// that pod after pod uses grows old too.
type nameAges struct {
	mu   sync.Mutex
	used map[taggedName]period
	// early holds when the names that became tags before they were old were last used.
	early     map[taggedName]time.Time
	earlyTags *rate.Limiter
	forgot    time.Time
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

// groups is lasting for a name that people group by.
func (n *nameAges) groups(name taggedName, now time.Time) bool {
	old := n.lasting(name, time.Time{}, now)
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.early == nil {
		n.early = map[taggedName]time.Time{}
		n.earlyTags = rate.NewLimiter(rate.Every(tagAge), earlyBurst)
	}
	_, early := n.early[name]
	if !early && !old {
		early = n.earlyTags.AllowN(now, 1)
	}
	if early {
		n.early[name] = now
	}
	return early || old
}

// forgetUnused drops the names that are out of use. It looks once a minute.
func (n *nameAges) forgetUnused(now time.Time) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if now.Sub(n.forgot).Abs() >= time.Minute {
		n.forgot = now
		maps.DeleteFunc(n.used, func(_ taggedName, p period) bool { return now.Sub(p.last) > tagAge })
		maps.DeleteFunc(n.early, func(_ taggedName, last time.Time) bool { return now.Sub(last) > earlyPause })
	}
}
