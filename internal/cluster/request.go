package cluster

import (
	"context"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	requestTimeout = 5 * time.Second
	// jitter spreads the writes of nodes that see the same thing at the same time.
	jitter = 3 * time.Second
	// The pause after a write doubles, until no write has been needed for calm.
	minPause, maxPause, maxDeniedPause = 100 * time.Millisecond, time.Minute, 10 * time.Minute
	calm                               = 30 * time.Second
)

// The kinds of write, as the log and the status name them.
const (
	labelling      = "label the node"
	offering       = "set the node's batch resources"
	creatingEvents = "create events"
	evictingIn     = "evict pods in "
	markingIn      = "set conditions on pods in "
)

// pace spaces the writes of one thing. It backs off from a server that fails, and also from
// another writer that keeps undoing them.
type pace struct {
	due, notBefore time.Time
	// pauses is the zero value until there has been a write.
	pauses wait.Backoff
}

// ready reports whether to write now. An urgent write has no jitter.
func (p *pace) ready(now time.Time, needed, urgent bool) bool {
	if !needed {
		p.due = time.Time{}
		if now.Sub(p.notBefore) > calm {
			p.pauses = wait.Backoff{}
		}
		return false
	}
	if p.due.IsZero() {
		p.due = now.Add(rand.N(jitter))
	}
	return !now.Before(p.notBefore) && (urgent || !now.Before(p.due))
}

func (p *pace) tried(now time.Time, err error) {
	most := maxPause
	if denied(err) {
		most = maxDeniedPause
	}
	next := min(max(p.pauses.Duration, minPause), most)
	p.pauses = wait.Backoff{Duration: next, Factor: 2, Jitter: 0.5, Steps: math.MaxInt}
	if seconds, asked := apierrors.SuggestsClientDelay(err); asked {
		p.pauses.Duration = max(p.pauses.Duration, min(time.Duration(seconds)*time.Second, most))
	}
	p.notBefore = now.Add(p.pauses.Step())
}

// denied is true of a refusal by RBAC or by an admission policy.
func denied(err error) bool {
	return (apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err)) && !subjectGone(err)
}

// subjectGone is true if what a request was about has gone.
func subjectGone(err error) bool {
	namespaceEnds := apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
	return apierrors.IsNotFound(err) || apierrors.IsConflict(err) || replaced(err) || namespaceEnds
}

// outcomes are what became of the writes, on whichever goroutine.
type outcomes struct {
	sync.Mutex
	writes, errors int64
	// failing holds the kinds of write that fail, and whether for lack of permission.
	failing map[string]bool
}

// request makes a write and counts it. A failure is logged once, until such a write succeeds.
func (a *Actor) request(ctx context.Context, what string, write func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := write(limited)
	o := &a.outcomes
	o.Lock()
	defer o.Unlock()
	o.writes++
	wasDenied, failing := o.failing[what]
	switch {
	case ctx.Err() != nil || subjectGone(err):
	case err == nil || blocked(err):
		if failing {
			a.log.Info("the agent can " + what + " again")
		}
		delete(o.failing, what)
	case denied(err):
		o.errors++
		o.failing[what] = true
		if !wasDenied {
			a.log.Warn("no permission to "+what+"; going on without that", "error", err)
		}
	default:
		o.errors++
		if !failing {
			o.failing[what] = false
			a.log.Warn("cannot "+what+"; trying again later", "error", err)
		}
	}
	return err
}

// reportOutcomes names the writes that were refused, but for those that are no longer wanted.
func (a *Actor) reportOutcomes(s Settings) {
	o := &a.outcomes
	o.Lock()
	defer o.Unlock()
	a.state.Writes = o.writes
	a.state.Errors = o.errors
	a.state.Denied = slices.DeleteFunc(slices.Sorted(maps.Keys(o.failing)), func(what string) bool {
		return !o.failing[what] || !a.wants(s, what)
	})
}

// wants reports whether the agent still has writes of a kind to make.
func (a *Actor) wants(s Settings, what string) bool {
	switch what {
	case labelling:
		return !a.label.cleared
	case offering:
		return !a.plan.offers.cleared()
	case creatingEvents:
		return s.Events
	}
	return slices.ContainsFunc(s.Eviction.Namespaces, func(namespace string) bool {
		return what == evictingIn+namespace || what == markingIn+namespace
	})
}
