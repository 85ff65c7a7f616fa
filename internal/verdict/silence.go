package verdict

import (
	"time"

	"gleaner.dev/gleaner/pkg/stats"
)

// An overloaded service is the first to stop answering, so silence is no sign of recovery. The last verdict
// stands for standsFor. Then it fades over fadesOver, since a service may also be silent for want of requests.
const (
	standsFor = 2 * time.Minute
	fadesOver = 10 * time.Minute
)

// Silence is the last verdict of an application that has stopped reporting. The zero value is none.
type Silence struct {
	// Band is the one that the application last called for.
	Band stats.Band
	// Began is set at the first tick of a silence, which may be one that takes the place of another.
	Began bool

	app    string
	lasted time.Duration
}

// Faded is 0 while the last verdict stands in full, and then rises evenly to 1, at which the silence ends.
func (s Silence) Faded() float64 {
	return max(s.lasted-standsFor, 0).Seconds() / fadesOver.Seconds()
}

// Held returns the band that stands. A verdict that is fading calls for no more cuts.
func (s Silence) Held() stats.Band {
	if s.Faded() > 0 && s.Band.Below(stats.Holding) {
		return stats.Holding
	}
	return s.Band
}

// nextSilence starts a silence when the application that set the band falls silent. There is one at a time, and
// only a stricter one takes its place. It ends when its application is heard again or is gone, or when it has faded.
func (j *Judge) nextSilence(seen Observation) Silence {
	silence := j.last.Silence
	silence.Began = false

	wasHeard := j.last.Source == stats.SLO && j.last.Known()
	fellSilent := wasHeard && seen.Signal.isSilent(j.lastApp)
	stricter := silence.Band == "" || j.last.Band.Below(silence.Held())
	if fellSilent && stricter {
		silence = Silence{Band: j.last.Band, Began: true, app: j.lastApp}
	}

	silence.lasted += seen.Elapsed
	if silence.Band == "" || !seen.Signal.isSilent(silence.app) || silence.Faded() >= 1 {
		return Silence{}
	}
	return silence
}
