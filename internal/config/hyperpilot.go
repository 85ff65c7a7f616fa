package config

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/units"
)

const quotaController = "quota_controller."

// hyperpilotKeys are the keys of be-controller's config.json that have an equal here.
func (c *Config) hyperpilotKeys() []key {
	s, own := &c.CPU.Policy, c.keys()
	standFor := func(setting string, k key) key {
		k.name, k.sets = quotaController+k.name, setting
		return k
	}
	renamed := func(setting, name string) key {
		k, _ := lookUp(own, setting)
		return standFor(setting, key{name: name, read: k.read, write: k.write})
	}
	plain := func(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }
	fraction := func(a units.Amount) string { return plain(float64(a.Share) / 100) }
	return []key{
		standFor("cpu.interval", scalar("period", &c.Loop.Interval, parseSeconds, func(d time.Duration) string { return plain(d.Seconds()) })),
		standFor("cpu.minQuota", scalar("min_be_quota", &s.MinQuota, parseFraction, fraction)),
		standFor("cpu.maxQuota", scalar("max_be_quota", &s.MaxQuota, parseFraction, fraction)),
		standFor("cpu.targetUtilization", scalar("load_threshold_shrink", &s.Target, parseLoad, units.Percent.String)),
		standFor("cpu.growBelow", scalar("load_threshold_grow", &s.GrowBelow, parseLoad, units.Percent.String)),
		renamed("feedback.disableBelow", "slack_threshold_disable"),
		renamed("feedback.resetBelow", "slack_threshold_reset"),
		renamed("feedback.shrinkBelow", "slack_threshold_shrink"),
		renamed("feedback.growAbove", "slack_threshold_grow"),
		renamed("feedback.growthRatio", "BE_growth_ratio"),
		renamed("feedback.shrinkRatio", "BE_shrink_ratio"),
		standFor("mode", scalar("disabled", &c.Loop.Mode, func(text string) (controller.Mode, error) {
			disabled, err := parseBool(text)
			if err == nil && !disabled {
				return c.Loop.Mode, errSetsNothing
			}
			return controller.Observe, err
		}, func(m controller.Mode) string { return strconv.FormatBool(m == controller.Observe) })),
	}
}

// hasNoEffect knows the other keys of be-controller. Its mode named the platform.
func hasNoEffect(name string, value *yaml.Node) bool {
	switch name {
	case "ctlloc", "write_metrics", "net_controller", quotaController + "min_shares", quotaController + "write_metrics":
		return true
	case "mode":
		platform := strings.ToLower(strings.TrimSpace(value.Value))
		return platform == "k8s" || platform == "docker"
	}
	return false
}

func parseSeconds(text string) (time.Duration, error) {
	seconds, err := numberIn[float64](minInterval.Seconds(), maxInterval.Seconds())(text)
	if err != nil {
		return 0, fmt.Errorf("%w, in seconds", err)
	}
	return time.Duration(math.Round(seconds*1e3)) * time.Millisecond, nil
}

func parseFraction(text string) (units.Amount, error) {
	if strings.HasSuffix(text, "%") {
		return parseAmount(text)
	}
	fraction, err := numberIn[float64](0.0001, 1)(text)
	if err != nil {
		return units.Amount{}, fmt.Errorf("%w, as a fraction of the node", err)
	}
	return units.Amount{Share: units.Percent(math.Round(fraction*1e6) / 1e4)}, nil
}

// parseLoad takes more than 100, which meant "never" there, as 100.
func parseLoad(text string) (units.Percent, error) {
	load, err := numberIn[units.Percent](1, 1000)(strings.TrimSpace(strings.TrimSuffix(text, "%")))
	if err != nil {
		return 0, fmt.Errorf("%q is not a load in percent from 1 up, such as 80", text)
	}
	return min(load, 100), nil
}
