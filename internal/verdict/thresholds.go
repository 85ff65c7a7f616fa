package verdict

import "gleaner.dev/gleaner/pkg/stats"

// Thresholds divide slack into bands. They are the operator's choice.
type Thresholds struct {
	// These four are in falling order.
	GrowAbove, ShrinkBelow, ResetBelow, DisableBelow stats.Slack
	// Hysteresis is how far slack must rise beyond a threshold to leave the band below it at once.
	Hysteresis stats.Slack
}

// DefaultThresholds returns the thresholds of an agent without a config file.
func DefaultThresholds() Thresholds {
	return Thresholds{GrowAbove: 0.3, ShrinkBelow: 0.2, ResetBelow: -0.1, DisableBelow: -0.5, Hysteresis: 0.02}
}

// bandOf returns the band that a slack is in, coming from another band, or from none.
// The way down is at a threshold, and the way up is only beyond the hysteresis.
func (t Thresholds) bandOf(slack stats.Slack, from stats.Band) stats.Band {
	reaches := func(band stats.Band, threshold stats.Slack) bool {
		if from.Below(band) {
			threshold += t.Hysteresis
		}
		return slack >= threshold
	}
	switch {
	case !reaches(stats.AtMinimum, t.DisableBelow):
		return stats.Disabled
	case !reaches(stats.Shrinking, t.ResetBelow):
		return stats.AtMinimum
	case !reaches(stats.Holding, t.ShrinkBelow):
		return stats.Shrinking
	case !reaches(stats.Growing, t.GrowAbove):
		return stats.Holding
	}
	return stats.Growing
}

// leastShrinking returns the least slack that is safely inside the band in which BE work shrinks.
func (t Thresholds) leastShrinking() stats.Slack {
	return min(t.ResetBelow+t.Hysteresis, t.ShrinkBelow)
}
