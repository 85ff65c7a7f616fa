package cluster

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
)

// pace spaces the writes of one thing. It backs off from a server that fails, and also from
// another writer that keeps undoing them.
type pace struct {
	due, notBefore time.Time
	pause          time.Duration
}

// ready reports whether to write now. An urgent write has no jitter.
func (p *pace) ready(now time.Time, needed, urgent bool) bool {
	if !needed {
		p.due = time.Time{}
		if now.Sub(p.notBefore) > calm {
			p.pause = 0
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
	p.pause = min(max(2*p.pause, minPause), most)
	if seconds, ok := apierrors.SuggestsClientDelay(err); ok {
		p.pause = max(p.pause, min(time.Duration(seconds)*time.Second, most))
	}
	p.notBefore = now.Add(p.pause + rand.N(p.pause/2))
}

// denied is true of a refusal by RBAC or by an admission policy.
func denied(err error) bool {
	return (apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err)) && !subjectGone(err)
}

// subjectGone is true if what a request was about has gone.
func subjectGone(err error) bool {
	return apierrors.IsNotFound(err) || apierrors.IsConflict(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

// request makes a write and counts it. A failure is logged once, until such a write succeeds.
func (a *Actor) request(ctx context.Context, what string, write func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := write(limited)
	a.state.Writes++
	wasDenied, failing := a.failing[what]
	switch {
	case ctx.Err() != nil || subjectGone(err):
	case err == nil || blocked(err):
		if failing {
			a.log.Info("the agent can " + what + " again")
		}
		delete(a.failing, what)
	case denied(err):
		a.state.Errors++
		if a.failing[what] = true; !wasDenied {
			a.log.Warn("no permission to "+what+"; going on without that", "error", err)
		}
	default:
		a.state.Errors++
		if !failing {
			a.failing[what] = false
			a.log.Warn("cannot "+what+"; trying again later", "error", err)
		}
	}
	return err
}

// denials names the writes that were refused, but for those that are no longer wanted.
func (a *Actor) denials(s Settings) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(a.failing)), func(what string) bool {
		namespace, evicting := strings.CutPrefix(what, evictingIn)
		return !a.failing[what] || evicting && !slices.Contains(s.Eviction.Namespaces, namespace) ||
			what == labelling && a.label.cleared || what == offering && a.offers.cpu.cleared && a.offers.memory.cleared ||
			what == creatingEvents && !s.Events
	})
}
