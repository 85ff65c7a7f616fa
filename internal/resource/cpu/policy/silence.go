package policy

import (
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// silentCeiling is the ceiling that BE work had when an application fell silent. It stands for as long as that
// application's last verdict does, and rises by the node's size while that fades. The zero value is none.
type silentCeiling struct {
	// band is the one that was in force. The back-off may have kept it below the verdict's.
	band    stats.Band
	ceiling units.Millicores
}

// next starts with the verdict's silence, if there was a ceiling then. It ends with that silence, or once it has
// risen to the node's size.
func (s silentCeiling) next(seen Observation, previous stats.Feedback) silentCeiling {
	silence := seen.Verdict.Silence
	if silence.Began && previous.Capped {
		s = silentCeiling{band: previous.Verdict(), ceiling: previous.Ceiling}
	}
	risenFully := silence.Faded() > 0 && s.risen(seen) >= seen.Node
	if silence.Band == "" || risenFully {
		return silentCeiling{}
	}
	return s
}

func (s silentCeiling) risen(seen Observation) units.Millicores {
	return s.ceiling + units.Millicores(seen.Verdict.Silence.Faded()*float64(seen.Node))
}

// limit keeps feedback at or below what the silence allows.
func (s silentCeiling) limit(seen Observation, feedback stats.Feedback) stats.Feedback {
	feedback.Held = s.band
	if s.band == "" {
		return feedback
	}
	if seen.Verdict.Silence.Faded() > 0 {
		feedback.Held = stats.Holding
	}
	if most := s.risen(seen); !feedback.Capped || most < feedback.Ceiling {
		feedback.Capped = true
		feedback.Ceiling = most
	}
	return feedback
}
