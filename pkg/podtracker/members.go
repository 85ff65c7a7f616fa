package podtracker

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Membership says which pods are members. With the zero value they are those that are ready. A pod
// that is terminating, or has no address, is never one.
type Membership struct {
	// Settle is how long a pod must have stayed ready to join. It leaves at once all the same.
	Settle time.Duration
	// Fallback makes one pod the member while there is no other: one that is ready but has yet to
	// settle, or else one that is not ready. The oldest is chosen, and keeps its place among its equals.
	Fallback bool
	// Unready makes members of all pods, ready or not.
	Unready bool
}

// Members returns the members as they are now, sorted by namespace and name.
func (t *Tracker) Members(m Membership) []Pod {
	r := t.newRoster(m)
	defer t.unsubscribe(r.news)
	members, _ := r.members(time.Now())
	return updateOf(nil, members).Members
}

// Update is the members at one moment.
type Update struct {
	// Members is sorted by namespace and name.
	Members []Pod
	// Events lead there from the last update that was received: Added for a pod that joined, and
	// Deleted for one that left.
	Events []Event
}

// WatchMembers sends the members now, even if there are none, and again after each change, until
// ctx ends and the channel is closed. A slow receiver holds up nobody, and gets the latest.
func (t *Tracker) WatchMembers(ctx context.Context, m Membership) <-chan Update {
	r, updates := t.newRoster(m), make(chan Update)
	go func() {
		defer close(updates)
		defer t.unsubscribe(r.news)
		var sent map[types.UID]*Pod
		for ctx.Err() == nil {
			members, nextJoin := r.members(time.Now())
			var out chan<- Update
			var update Update
			if sent == nil || !maps.Equal(sent, members) {
				out, update = updates, updateOf(sent, members)
			}
			select {
			case out <- update:
				sent = members
			case <-r.news.wake:
				r.catchUp(time.Now())
			case <-at(nextJoin):
			case <-ctx.Done():
			}
		}
	}()
	return updates
}

// at fires at a time, or never for the zero time.
func at(moment time.Time) <-chan time.Time {
	if moment.IsZero() {
		return nil
	}
	return time.After(time.Until(moment))
}

func updateOf(before, now map[types.UID]*Pod) Update {
	update := Update{Members: make([]Pod, 0, len(now))}
	for _, pod := range slices.SortedFunc(maps.Values(before), byName) {
		if now[pod.UID] == nil {
			update.Events = append(update.Events, Event{Deleted, *pod})
		}
	}
	for _, pod := range slices.SortedFunc(maps.Values(now), byName) {
		update.Members = append(update.Members, *pod)
		if was := before[pod.UID]; was == nil {
			update.Events = append(update.Events, Event{Added, *pod})
		} else if was != pod {
			update.Events = append(update.Events, Event{Updated, *pod})
		}
	}
	return update
}
