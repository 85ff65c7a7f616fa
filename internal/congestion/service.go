package congestion

import (
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

// Rate is requests a second.
type Rate float64

// Harm is a service's wait beyond the usual, as a multiple of the usual. At 1 the wait has doubled.
type Harm float64

const (
	// clearHarm stands out from noise. Without BE load, one second's mean wait has differed from the next by a third.
	clearHarm Harm = 1
	// leastUsual keeps a service that hardly waits at all from counting as harmed by a few slow requests.
	leastUsual units.Percent = 1
)

const (
	// While BE pods are idle, the usual wait is the mean of the first readings, and then moves so small a part of the way
	// to each. It then rises by no more than a tenth at a time, so that a spell of others' load does not pass for usual.
	firstReadings, usualRiseDivisor = 6, 10
	// Whatever BE pods do, it drops to a wait that has been less than half of it for so many readings.
	quickReadings = 3
)

// Wait is what a service has seen since the last observation.
type Wait struct {
	Requests Rate
	// Share is how much of the time it spent waiting for them.
	Share units.Percent
}

func (w Wait) perRequest() time.Duration {
	return time.Duration(float64(w.Share) / 100 / float64(max(w.Requests, 1)) * float64(time.Second))
}

func (w Wait) harm(usual time.Duration) Harm {
	expected := 100 * units.Percent(usual.Seconds()*float64(w.Requests))
	return Harm((w.Share - expected) / max(expected, leastUsual))
}

// Service is the caller's for as long as the service exists. The zero value knows nothing of it.
// Each is judged by itself, so that many short waits do not add up to a long one.
type Service struct {
	// The caller sets Wait and Queues before each observation that lists the service.
	Wait
	// Queues are those that it uses.
	Queues []*Queue

	// observed is the time of the last observation that listed it.
	observed time.Duration
	// usual is 0 until known is set, so that any long wait is suspect at first.
	usual time.Duration
	known bool
	// readings counts those that usual rests on.
	readings int
	// quick counts the latest readings that were far below usual, and slowestQuick is the longest of them.
	quick        int
	slowestQuick time.Duration
	// suspicion adds up the harm beyond what chance explains. A lasting harm passes any threshold, and noise ebbs away.
	suspicion Harm
	doubt     doubt
}

// latestHarm returns that of the last observation, and whether the service's usual wait is known.
func (s *Service) latestHarm() (Harm, bool) { return s.harm(s.usual), s.known }

func (s *Service) observe(now, elapsed time.Duration, learns bool) {
	s.observed = now
	s.doubt.fade(elapsed)
	if s.Requests > 0 {
		s.followDown()
		if learns {
			s.learn()
		}
	}
}

func (s *Service) learn() {
	s.known = true
	s.readings++
	step := (s.perRequest() - s.usual) / time.Duration(min(s.readings, firstReadings))
	if s.readings > firstReadings {
		step = min(step, s.usual/usualRiseDivisor)
	}
	s.usual += step
}

func (s *Service) followDown() {
	if s.perRequest() >= s.usual/2 {
		s.quick, s.slowestQuick = 0, 0
		return
	}
	s.quick++
	s.slowestQuick = max(s.slowestQuick, s.perRequest())
	if s.quick >= quickReadings {
		s.adopt(s.slowestQuick)
	}
}

func (s *Service) adopt(usual time.Duration) {
	s.usual, s.known, s.readings = usual, true, 1
	s.quick, s.slowestQuick = 0, 0
}
