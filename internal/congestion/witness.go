package congestion

import "time"

const (
	// A witness has paused while it makes less than this share of the requests that it made when it was harmed.
	pausedBelow = 0.25
	// After so long a pause it is a witness no more.
	longestPause = 5 * time.Second
)

// witness is a service that was harmed. The zero value is nobody.
type witness struct {
	service *Service
	// harmed is what it saw then.
	harmed Wait
	// active is when it last was not pausing.
	active time.Duration
}

func newWitness(service *Service, now time.Duration) witness {
	return witness{service: service, harmed: service.Wait, active: now}
}

// follow takes in an observation.
func (w *witness) follow(now time.Duration) {
	switch s := w.service; {
	case s == nil:
	case s.observed == now && (s.Requests > w.harmed.Requests*pausedBelow || w.harm(now) > clearHarm):
		w.active = now
	case now-w.active >= longestPause:
		*w = witness{}
	}
}

func (w *witness) pausing(now time.Duration) bool { return w.service != nil && w.active < now }

// harm is 0 for nobody, and for a service that has gone.
func (w *witness) harm(now time.Duration) Harm {
	if w.service == nil || w.service.observed != now {
		return 0
	}
	return w.service.harm(w.service.usual)
}
