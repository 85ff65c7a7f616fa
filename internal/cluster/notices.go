package cluster

import (
	"cmp"
	"slices"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
)

// The Event budget: each kind has a burst, and then one for each refill.
const (
	// The node's actions, and its conditions.
	eventBurst, eventRefill = 10, time.Minute
	// What pods' owners are told. One of these also pays for the Event that ends it.
	ownerBurst, ownerRefill = 30, 2 * time.Minute
	// Kills, and evictions for a shortfall, so that each owner on a full node is told.
	killBurst, killRefill = 250, 10 * time.Second
	maxQueued             = 2*eventBurst + 2*ownerBurst + killBurst
)

const (
	// A condition is news again once it has been away for forgetAfter.
	forgetAfter = 10 * time.Minute
	// By default the API server keeps an Event for an hour.
	repeatAfter = 50 * time.Minute
)

// notice is an Event to be written.
type notice struct {
	// about is empty for the node. A pod's UID, class and rule are filled in when the notice is queued.
	about           corev1.ObjectReference
	class           podtracker.Class
	rule            string
	reason, message string
	fix             string
	topic           stats.Topic
	normal          bool
	at              time.Time

	// A condition is told again if its cause changes. One with an ending is also repeated while it lasts.
	cause  string
	ending *stats.Ending
	// ends is the reason of the condition whose end this tells.
	ends string
}

func podNamed(namespace, name string, uid types.UID) corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: namespace, Name: name, UID: uid}
}

func (n notice) on(pod podtracker.Pod) notice {
	n.about = podNamed(pod.Namespace, pod.Name, pod.UID)
	n.class = pod.Class
	n.rule = pod.Rule
	return n
}

// notices keeps the Events within their budget.
type notices struct {
	pods                               Pods
	queue                              []notice
	actions, conditions, owners, kills *rate.Limiter
	standing                           map[subject]*condition
	// due holds this tick's conditions that wait for the owners' budget.
	due []*condition
	// served holds when each namespace last had its turn.
	served map[string]time.Time
}

func newNotices(pods Pods) notices {
	every := func(refill time.Duration, burst int) *rate.Limiter { return rate.NewLimiter(rate.Every(refill), burst) }
	return notices{
		pods:       pods,
		actions:    every(eventRefill, eventBurst),
		conditions: every(eventRefill, eventBurst),
		owners:     every(ownerRefill, ownerBurst),
		kills:      every(killRefill, killBurst),
		standing:   map[subject]*condition{},
		served:     map[string]time.Time{},
	}
}

type subject struct {
	about  corev1.ObjectReference
	reason string
}

type condition struct {
	// latest has had its cause from since to last.
	latest      notice
	since, last time.Time
	// told has no time until there has been an Event.
	told notice
}

// act tells of something that the agent did.
func (n *notices) act(now time.Time, what notice) { n.add(now, what, n.actions) }

// hold tells of a condition once, when it has lasted. It reports whether it did so now.
func (n *notices) hold(now time.Time, what notice, lasted time.Duration) bool {
	c := n.see(now, what)
	return c.isNews(lasted) && n.tell(c, n.conditions)
}

// holdForOwner is hold for what a tenant can cause any number of. It takes effect in serveOwners.
func (n *notices) holdForOwner(now time.Time, what notice, lasted time.Duration) {
	c := n.see(now, what)
	if c.isNews(lasted) {
		n.due = append(n.due, c)
	}
}

// serveOwners lets the namespaces take turns, so that none can keep another's Events from being written.
func (n *notices) serveOwners(now time.Time) {
	for len(n.due) > 0 && n.owners.TokensAt(now) >= 1 {
		served := func(c *condition) time.Time { return n.served[c.latest.about.Namespace] }
		next := slices.MinFunc(n.due, func(a, b *condition) int {
			return cmp.Or(served(a).Compare(served(b)), a.told.at.Compare(b.told.at))
		})
		n.tell(next, n.owners)
		n.served[next.latest.about.Namespace] = now
		n.due = slices.DeleteFunc(n.due, func(c *condition) bool { return c == next })
	}
	n.due = nil
}

func (n *notices) see(now time.Time, what notice) *condition {
	key := subject{what.about, what.reason}
	c := n.standing[key]
	if c == nil {
		c = &condition{since: now}
		n.standing[key] = c
	} else if what.cause != c.latest.cause {
		c.since = now
	}
	c.latest = what
	c.last = now
	return c
}

func (c *condition) isNews(lasted time.Duration) bool {
	switch {
	case c.told.at.IsZero():
		return c.last.Sub(c.since) >= lasted
	case c.latest.cause != c.told.cause && c.last.Sub(c.since) >= stats.Settle:
		return true
	}
	return c.latest.ending != nil && c.last.Sub(c.told.at) >= repeatAfter
}

func (n *notices) tell(c *condition, from *rate.Limiter) bool {
	allowed := from.AllowN(c.last, 1)
	if allowed {
		c.told = n.push(c.last, c.latest)
	}
	return allowed
}

func (n *notices) add(now time.Time, what notice, from *rate.Limiter) {
	allowed := from.AllowN(now, 1)
	if allowed {
		n.push(now, what)
	}
}

// push queues a notice, unless it is about a pod that was never found.
func (n *notices) push(now time.Time, what notice) notice {
	if pod, found := n.find(what.about); found {
		what = what.on(pod)
	}
	what.at = now
	if what.about.Kind != "Pod" || what.about.UID != "" {
		n.queue = append(n.queue[max(len(n.queue)+1-maxQueued, 0):], what)
	}
	return what
}

func (n *notices) find(about corev1.ObjectReference) (podtracker.Pod, bool) {
	if about.Kind == "Pod" {
		for _, pod := range n.pods.Snapshot().Pods {
			if pod.Namespace == about.Namespace && pod.Name == about.Name && cmp.Or(about.UID, pod.UID) == pod.UID {
				return pod, true
			}
		}
	}
	return podtracker.Pod{}, false
}

// forget drops the conditions that have ended, and tells the end of those that have one to a pod that runs on.
func (n *notices) forget(now time.Time) {
	for key, c := range n.standing {
		switch away, end := now.Sub(c.last), c.told.ending; {
		case away > 0 && c.told.at.IsZero(), away > forgetAfter:
			delete(n.standing, key)
		case end != nil && away > end.After:
			delete(n.standing, key)
			if pod, found := n.find(c.told.about); found && !pod.Terminating {
				n.push(now, notice{
					about: c.told.about, reason: end.Reason, message: end.Message, ends: c.told.reason, normal: true,
				})
			}
		}
	}
	for namespace, at := range n.served {
		if now.Sub(at) > repeatAfter {
			delete(n.served, namespace)
		}
	}
}
