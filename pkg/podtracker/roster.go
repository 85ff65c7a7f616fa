package podtracker

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// roster knows, for one reader, which pods could be members and since when each is ready.
type roster struct {
	Membership
	tracker    *Tracker
	news       *subscriber
	candidates map[types.UID]candidate
	standIn    types.UID
}

type candidate struct {
	*Pod
	since time.Time
}

func (t *Tracker) newRoster(m Membership) *roster {
	r := &roster{Membership: m, tracker: t, news: t.subscribe(), candidates: map[types.UID]candidate{}}
	now := time.Now()
	r.catchUp(now)
	// Only for the time before it began does the roster rely on a node's clock, which was rounded down.
	for uid, c := range r.candidates {
		if since := c.ReadySince.Add(time.Second); !c.ReadySince.IsZero() && since.Before(now) {
			r.candidates[uid] = candidate{c.Pod, since}
		}
	}
	return r
}

// catchUp takes in all changes so far, so that no choice is made from half of them.
func (r *roster) catchUp(now time.Time) {
	r.tracker.mu.Lock()
	defer r.tracker.mu.Unlock()
	for event, more := r.news.next(); more; event, more = r.news.next() {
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
func (r *roster) members(now time.Time) (members map[types.UID]*Pod, nextJoin time.Time) {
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
		r.standIn = ""
	} else if pod := r.bestStandIn(); pod != nil {
		r.standIn, members[pod.UID] = pod.UID, pod
	}
	return members, nextJoin
}

func (r *roster) bestStandIn() (best *Pod) {
	rank := func(pod *Pod) (rank int) {
		if !pod.Ready {
			rank += 2
		}
		if pod.UID != r.standIn {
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
