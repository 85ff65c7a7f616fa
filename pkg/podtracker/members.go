package podtracker

import (
	"cmp"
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
	r := t.newMemberSet(m)
	defer t.unsubscribe(r.changes)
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
	r := t.newMemberSet(m)
	updates := make(chan Update)
	go func() {
		defer close(updates)
		defer t.unsubscribe(r.changes)
		var sent map[types.UID]*Pod
		for ctx.Err() == nil {
			members, nextJoin := r.members(time.Now())
			var out chan<- Update
			var update Update
			if sent == nil || !maps.Equal(sent, members) {
				out = updates
				update = updateOf(sent, members)
			}
			select {
			case out <- update:
				sent = members
			case <-r.changes.wake:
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

// memberSet knows, for one reader, which pods could be members and since when each is ready.
type memberSet struct {
	Membership
	tracker    *Tracker
	changes    *subscriber
	candidates map[types.UID]candidate
	fallback   types.UID
}

type candidate struct {
	*Pod
	since time.Time
}

func (t *Tracker) newMemberSet(m Membership) *memberSet {
	r := &memberSet{Membership: m, tracker: t, changes: t.subscribe(), candidates: map[types.UID]candidate{}}
	now := time.Now()
	r.catchUp(now)
	// Only for the time before it began does the memberSet rely on a node's clock, which was rounded down.
	for uid, c := range r.candidates {
		if since := c.ReadySince.Add(time.Second); !c.ReadySince.IsZero() && since.Before(now) {
			r.candidates[uid] = candidate{c.Pod, since}
		}
	}
	return r
}

// catchUp takes in all changes so far, so that no choice is made from half of them.
func (r *memberSet) catchUp(now time.Time) {
	r.tracker.mu.Lock()
	defer r.tracker.mu.Unlock()
	for event, more := r.changes.next(); more; event, more = r.changes.next() {
		pod := &event.Pod
		was, known := r.candidates[pod.UID]
		switch {
		case event.Type == Deleted || pod.Terminating || pod.IP == "":
			delete(r.candidates, pod.UID)
		case known && was.Ready && pod.Ready && was.ReadySince.Equal(pod.ReadySince):
			r.candidates[pod.UID] = candidate{new(*pod), was.since}
		default:
			r.candidates[pod.UID] = candidate{new(*pod), now}
		}
	}
}

// members also returns when the next pod will have settled, or the zero time.
func (r *memberSet) members(now time.Time) (members map[types.UID]*Pod, nextJoin time.Time) {
	members = map[types.UID]*Pod{}
	for uid, c := range r.candidates {
		switch join := c.since.Add(r.Settle); {
		case r.Unready, c.Ready && !join.After(now):
			members[uid] = c.Pod
		case c.Ready && (nextJoin.IsZero() || join.Before(nextJoin)):
			nextJoin = join
		}
	}
	if len(members) > 0 || !r.Fallback {
		r.fallback = ""
	} else if pod := r.bestFallback(); pod != nil {
		r.fallback = pod.UID
		members[pod.UID] = pod
	}
	return members, nextJoin
}

func (r *memberSet) bestFallback() (best *Pod) {
	rank := func(pod *Pod) (rank int) {
		if !pod.Ready {
			rank += 2
		}
		if pod.UID != r.fallback {
			rank++
		}
		return rank
	}
	for _, c := range r.candidates {
		if best == nil || cmp.Or(rank(c.Pod)-rank(best), c.Created.Compare(best.Created), byName(c.Pod, best)) < 0 {
			best = c.Pod
		}
	}
	return best
}
