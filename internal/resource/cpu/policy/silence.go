package policy

import (
	"time"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// An overloaded service is the first to stop answering, so silence is no sign of recovery. The last
// verdict stands for holdFor. Then the ceiling rises evenly, by the node's size in releaseOver, since
// a service may also be silent for want of requests.
const (
	holdFor     = 2 * time.Minute
	releaseOver = 10 * time.Minute
)

// silence is what stands of the verdict of an application that has stopped reporting. The zero value
// is none.
type silence struct {
	app     string
	verdict stats.Rung
	ceiling units.Millicores
	lasted  time.Duration
}

// next starts when the application that set the ceiling falls silent, and ends when it is heard
// again, is gone, or no longer bounds anything.
func (s silence) next(seen Observation, previous feedbackState) silence {
	_, held := s.bound(seen.Node)
	if previous.Capped && previous.heard.Known && previous.heard.Source == stats.SLO && (s.verdict == "" || previous.Ceiling < held) {
		if app := previous.heard.App; seen.Signal.Lacks(app) {
			s = silence{app: app, verdict: previous.Verdict(), ceiling: previous.Ceiling}
		}
	}
	s.lasted += seen.Elapsed
	if _, ceiling := s.bound(seen.Node); s.verdict == "" || !seen.Signal.Lacks(s.app) || s.lasted > holdFor && ceiling >= seen.Node {
		return silence{}
	}
	return s
}

// bound returns the highest rung and ceiling that the silence allows.
func (s silence) bound(node units.Millicores) (stats.Rung, units.Millicores) {
	if s.lasted <= holdFor {
		return s.verdict, s.ceiling
	}
	return stats.Holding, s.ceiling + units.Millicores(float64(node)*(s.lasted-holdFor).Seconds()/releaseOver.Seconds())
}
