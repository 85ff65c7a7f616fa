package policy_test

import (
	"fmt"
	"math/rand/v2"

	"gleaner.dev/gleaner/internal/config"
	"gleaner.dev/gleaner/internal/resource/cpu"
	"gleaner.dev/gleaner/internal/resource/cpu/policy"
	"gleaner.dev/gleaner/internal/setting"
	"gleaner.dev/gleaner/internal/verdict"
)

// choices holds, for each key that reaches the policy, its bounds and some values between them.
var choices = []struct {
	key    string
	values []string
}{
	{"cpu.interval", []string{"100ms", "2s", "31s", "1m"}},
	{"cpu.targetUtilization", []string{"30%", "70%", "100%"}},
	{"cpu.growBelow", []string{"60%", "100%"}},
	{"cpu.minQuota", []string{"0.1%", "40%", "1m", "100m", "1500m", "5"}},
	{"cpu.maxQuota", []string{"10%", "30%", "100%", "5m", "500m", "64"}},
	{"cpu.period", []string{"1ms", "3ms", "10ms", "1s"}},
	{"feedback.growAbove", []string{"0.2", "0.6", "1"}},
	{"feedback.shrinkBelow", []string{"-0.1", "0", "0.3"}},
	{"feedback.resetBelow", []string{"-0.5", "0", "0.2"}},
	{"feedback.disableBelow", []string{"-10", "-0.1", "0.1"}},
	{"feedback.hysteresis", []string{"0", "0.35", "0.5"}},
	{"feedback.growthRatio", []string{"0.05", "10"}},
	{"feedback.shrinkRatio", []string{"0.05", "10"}},
}

// The parser imports this package, so only an external test can reach it.
func init() { policy.DrawSettings = drawSettings }

// drawSettings writes config files until the parser accepts one. Every fourth is the shipped defaults.
func drawSettings(r *rand.Rand) (policy.Settings, verdict.Thresholds, string) {
	if r.IntN(4) == 0 {
		return resolved(config.Default(), true), verdict.DefaultThresholds(), "the defaults"
	}
	for {
		var file string
		for _, c := range choices {
			if r.IntN(3) == 0 {
				file += fmt.Sprintf("%s: %s\n", c.key, c.values[r.IntN(len(c.values))])
			}
		}
		if parsed, err := config.Parse([]byte(file)); err == nil {
			return resolved(parsed, r.IntN(4) > 0), parsed.Loop.Thresholds, file
		}
	}
}

func resolved(c config.Config, idleClass bool) policy.Settings {
	can := policy.Platform{Writable: true, KernelIdle: idleClass}.Capabilities(true, true)
	settings := setting.Find[*cpu.Settings](c.Parts).Policy
	settings.Interval = c.Loop.Interval
	return can.Resolve(settings)
}
