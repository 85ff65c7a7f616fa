package policy

import (
	"fmt"

	"gleaner.dev/gleaner/internal/setting"
	"gleaner.dev/gleaner/pkg/stats"
)

// Keys implements [setting.Group].
func (l *Ladder) Keys() []setting.Key {
	d := DefaultLadder()
	slack, ratio := setting.Number[stats.Slack](-10, 1), setting.Number[float64](0.01, 10)
	slack.Range, slack.Schema = "-10 to just under 1", `{"type": "number", "minimum": -10, "exclusiveMaximum": 1}`
	return []setting.Key{
		setting.One("feedback.growAbove", &l.GrowAbove, d.GrowAbove, slack,
			"Above this slack, the cap on BE work rises. "+
				"Slack is the share of its latency target that a service has to spare: (target − latency) / target."),
		setting.One("feedback.shrinkBelow", &l.ShrinkBelow, d.ShrinkBelow, slack,
			"Below this slack, the cap on BE work falls. It may not exceed `feedback.growAbove`."),
		setting.One("feedback.resetBelow", &l.ResetBelow, d.ResetBelow, slack,
			"Below this slack, each BE container gets `cpu.minQuota`. It may not exceed `feedback.shrinkBelow`."),
		setting.One("feedback.disableBelow", &l.DisableBelow, d.DisableBelow, slack,
			"Below this slack, each BE container gets 10m of CPU. It may not exceed `feedback.resetBelow`."),
		setting.One("feedback.hysteresis", &l.Hysteresis, d.Hysteresis, setting.Number[stats.Slack](0, 0.5),
			"How far rising slack must pass one of those thresholds for that to count at once."),
		setting.One("feedback.growthRatio", &l.GrowthRatio, d.GrowthRatio, ratio,
			"The cap rises in steps of this ratio times the slack's distance from `feedback.shrinkBelow`."),
		setting.One("feedback.shrinkRatio", &l.ShrinkRatio, d.ShrinkRatio, ratio,
			"The cap falls in steps of this ratio times the slack's distance from `feedback.shrinkBelow`."),

		setting.Alias("quota_controller.slack_threshold_grow", "feedback.growAbove", &l.GrowAbove, slack),
		setting.Alias("quota_controller.slack_threshold_shrink", "feedback.shrinkBelow", &l.ShrinkBelow, slack),
		setting.Alias("quota_controller.slack_threshold_reset", "feedback.resetBelow", &l.ResetBelow, slack),
		setting.Alias("quota_controller.slack_threshold_disable", "feedback.disableBelow", &l.DisableBelow, slack),
		setting.Alias("quota_controller.BE_growth_ratio", "feedback.growthRatio", &l.GrowthRatio, ratio),
		setting.Alias("quota_controller.BE_shrink_ratio", "feedback.shrinkRatio", &l.ShrinkRatio, ratio),
	}
}

// Complete implements [setting.Completer].
func (l *Ladder) Complete(file setting.File) error {
	if l.GrowAbove >= 1 {
		return fmt.Errorf("%s is 1, which takes a latency of 0, so BE work would never recover from a cut: lower it",
			file.Where("feedback.growAbove"))
	}
	keys := []string{"feedback.disableBelow", "feedback.resetBelow", "feedback.shrinkBelow", "feedback.growAbove"}
	rising := []stats.Slack{l.DisableBelow, l.ResetBelow, l.ShrinkBelow, l.GrowAbove}
	for i := range len(rising) - 1 {
		if rising[i] > rising[i+1] {
			return fmt.Errorf("%s is %v, above %s at %v: lower the one or raise the other",
				file.Where(keys[i]), rising[i], file.Where(keys[i+1]), rising[i+1])
		}
	}
	return nil
}
