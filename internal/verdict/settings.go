package verdict

import (
	"fmt"

	"gleaner.dev/gleaner/internal/setting"
	"gleaner.dev/gleaner/pkg/stats"
)

// Keys implements [setting.Group].
func (t *Thresholds) Keys() []setting.Key {
	d := DefaultThresholds()
	slack := setting.Number[stats.Slack](-10, 1)
	slack.Range = "-10 to just under 1"
	slack.Schema = `{"type": "number", "minimum": -10, "exclusiveMaximum": 1}`
	return []setting.Key{
		setting.One("feedback.growAbove", &t.GrowAbove, d.GrowAbove, slack,
			"Above this slack, the cap on BE work rises. "+
				"Slack is the share of its latency target that a service has to spare: (target − latency) / target."),
		setting.One("feedback.shrinkBelow", &t.ShrinkBelow, d.ShrinkBelow, slack,
			"Below this slack, the cap on BE work falls. It may not exceed `feedback.growAbove`."),
		setting.One("feedback.resetBelow", &t.ResetBelow, d.ResetBelow, slack,
			"Below this slack, each BE container gets `cpu.minQuota`. It may not exceed `feedback.shrinkBelow`."),
		setting.One("feedback.disableBelow", &t.DisableBelow, d.DisableBelow, slack,
			"Below this slack, each BE container gets 10m of CPU. It may not exceed `feedback.resetBelow`."),
		setting.One("feedback.hysteresis", &t.Hysteresis, d.Hysteresis, setting.Number[stats.Slack](0, 0.5),
			"How far rising slack must pass one of those thresholds for that to count at once."),

		setting.Alias("quota_controller.slack_threshold_grow", "feedback.growAbove", &t.GrowAbove, slack),
		setting.Alias("quota_controller.slack_threshold_shrink", "feedback.shrinkBelow", &t.ShrinkBelow, slack),
		setting.Alias("quota_controller.slack_threshold_reset", "feedback.resetBelow", &t.ResetBelow, slack),
		setting.Alias("quota_controller.slack_threshold_disable", "feedback.disableBelow", &t.DisableBelow, slack),
	}
}

// Complete implements [setting.Completer].
func (t *Thresholds) Complete(file setting.File) error {
	if t.GrowAbove >= 1 {
		return fmt.Errorf("%s is 1, which takes a latency of 0, so BE work would never recover from a cut: lower it",
			file.Where("feedback.growAbove"))
	}
	keys := []string{"feedback.disableBelow", "feedback.resetBelow", "feedback.shrinkBelow", "feedback.growAbove"}
	rising := []stats.Slack{t.DisableBelow, t.ResetBelow, t.ShrinkBelow, t.GrowAbove}
	for i := range len(rising) - 1 {
		if rising[i] > rising[i+1] {
			return fmt.Errorf("%s is %v, above %s at %v: lower the one or raise the other",
				file.Where(keys[i]), rising[i], file.Where(keys[i+1]), rising[i+1])
		}
	}
	return nil
}
