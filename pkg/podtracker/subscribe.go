package podtracker

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// EventType says what happened to a pod.
type EventType string

// The types of event. A pod made again under the same name is Deleted, then Added.
const (
	Added   EventType = "added"
	Updated EventType = "updated"
	Deleted EventType = "deleted"
)

// Event is a change to one pod. For Deleted, Pod is the last state that the subscriber was sent.
type Event struct {
	Type EventType
	Pod  Pod
}

// Subscribe sends Added for each pod known now, and then every change, until ctx ends and the
// channel is closed. A slow subscriber holds up nobody: the changes to a pod that it has yet to
// receive are merged into the latest.
func (t *Tracker) Subscribe(ctx context.Context) <-chan Event { return t.send(ctx, t.subscribe()) }

// Watch is [Tracker.Subscribe] for a reader that must start from a complete list. It returns the pods
// known now, and sends only the changes from there.
func (t *Tracker) Watch(ctx context.Context) ([]Pod, <-chan Event) {
	s := t.subscribe()
	t.mu.Lock()
	defer t.mu.Unlock()
	var pods []Pod
	for event, more := s.next(); more; event, more = s.next() {
		pods = append(pods, event.Pod)
	}
	return pods, t.send(ctx, s)
}

func (t *Tracker) send(ctx context.Context, s *subscriber) <-chan Event {
	events := make(chan Event)
	go func() {
		defer close(events)
		defer t.unsubscribe(s)
		for ctx.Err() == nil {
			t.mu.Lock()
			event, ok := s.next()
			t.mu.Unlock()
			if !ok {
				select {
				case <-s.wake:
				case <-ctx.Done():
				}
				continue
			}
			select {
			case events <- event:
			case <-ctx.Done():
			}
		}
	}()
	return events
}

func (t *Tracker) subscribe() *subscriber {
	s := &subscriber{sent: map[types.UID]*Pod{}, pending: map[types.UID]*Pod{}, wake: make(chan struct{}, 1)}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, pod := range t.sorted() {
		s.note(pod.UID, pod)
	}
	t.subscribers[s] = struct{}{}
	return s
}

func (t *Tracker) unsubscribe(s *subscriber) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.subscribers, s)
}

// subscriber is guarded by the tracker's lock.
type subscriber struct {
	sent    map[types.UID]*Pod
	pending map[types.UID]*Pod // nil for a pod that is gone
	order   []types.UID
	wake    chan struct{}
}

func (s *subscriber) note(uid types.UID, pod *Pod) {
	if pod == nil && s.sent[uid] == nil { // It came and went unseen.
		delete(s.pending, uid)
		s.order = slices.DeleteFunc(s.order, func(other types.UID) bool { return other == uid })
		return
	}
	if _, queued := s.pending[uid]; !queued {
		s.order = append(s.order, uid)
	}
	s.pending[uid] = pod
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *subscriber) next() (Event, bool) {
	if len(s.order) == 0 {
		return Event{}, false
	}
	uid := s.order[0]
	before, now := s.sent[uid], s.pending[uid]
	s.order = s.order[1:]
	delete(s.pending, uid)
	if now == nil {
		delete(s.sent, uid)
		return Event{Deleted, *before}, true
	}
	s.sent[uid] = now
	if before == nil {
		return Event{Added, *now}, true
	}
	return Event{Updated, *now}, true
}
