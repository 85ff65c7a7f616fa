package podtracker

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// NotReadyError says which pods were not ready when [Tracker.WaitReady] gave up.
type NotReadyError struct {
	Pods []NotReady
	// Cause is why the context ended.
	Cause error
}

// NotReady is a name that was waited for, and its pod's state in a few words.
type NotReady struct{ Name, State string }

func (e *NotReadyError) Error() string {
	var pods []string
	for _, pod := range e.Pods {
		pods = append(pods, pod.Name+" "+pod.State)
	}
	return fmt.Sprintf("%v: %s", e.Cause, strings.Join(pods, "; "))
}

// Unwrap returns the cause.
func (e *NotReadyError) Unwrap() error { return e.Cause }

// WaitReady returns the named pods once all are ready at one moment, and have been for settle. They
// need not exist yet. A name is "namespace/name", or a bare one that stands for every tracked pod of
// that name. If ctx ends first, the error is a [*NotReadyError].
func (t *Tracker) WaitReady(ctx context.Context, settle time.Duration, names ...string) ([]Pod, error) {
	r := t.newMemberSet(Membership{Settle: settle})
	defer t.unsubscribe(r.changes)
	for {
		ready, missing, nextJoin := r.named(names, time.Now())
		switch {
		case len(missing) == 0:
			return ready, nil
		case ctx.Err() != nil:
			return nil, &NotReadyError{Pods: missing, Cause: context.Cause(ctx)}
		}
		select {
		case <-r.changes.wake:
			r.catchUp(time.Now())
		case <-at(nextJoin):
		case <-ctx.Done():
		}
	}
}

// named sorts names into the members that they stand for, and the rest.
func (r *memberSet) named(names []string, now time.Time) (ready []Pod, missing []NotReady, nextJoin time.Time) {
	members, nextJoin := r.members(now)
	states := map[string]string{}
	for uid, pod := range r.changes.sent { // Only the memberSet's own goroutine writes this.
		for _, name := range names {
			if name != pod.Name && name != pod.Namespace+"/"+pod.Name {
				continue
			}
			if members[uid] == nil {
				states[name] = stateOf(pod)
			} else if _, found := states[name]; !found {
				states[name] = ""
			}
			if !slices.ContainsFunc(ready, func(p Pod) bool { return p.UID == uid }) {
				ready = append(ready, *pod)
			}
		}
	}
	for _, name := range names {
		if state, found := states[name]; !found {
			missing = append(missing, NotReady{name, "does not exist, or has finished"})
		} else if state != "" {
			missing = append(missing, NotReady{name, state})
		}
	}
	slices.SortFunc(ready, func(a, b Pod) int { return byName(&a, &b) })
	return ready, missing, nextJoin
}

func stateOf(pod *Pod) string {
	switch {
	case pod.Terminating:
		return "is terminating"
	case pod.Node == "":
		return "is not scheduled"
	case pod.Ready && pod.IP != "":
		return "has not been ready for long enough"
	}
	return "is not ready"
}
