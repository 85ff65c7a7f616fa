package cpu

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	quantity "k8s.io/apimachinery/pkg/api/resource"

	"gleaner.dev/gleaner/internal/resource/cpu/policy"
	"gleaner.dev/gleaner/internal/setting"
	"gleaner.dev/gleaner/pkg/units"
)

// Settings are the operator's choices.
type Settings struct {
	// Policy has a Target of 0 for the highest that suits the node.
	Policy policy.Settings
	// AdmissionDelay is how long a new container in the idle class runs without a quota, so that
	// a JVM sizes its thread pools for the node and not for the minimum.
	AdmissionDelay time.Duration
	// IdlePriority switches on the idle class and the weight correction.
	IdlePriority bool
	// MixedGuard protects Guaranteed HP pods from Burstable BE pods, which borrow the weight of
	// Burstable HP pods. It needs IdlePriority.
	MixedGuard bool
	// MaxPressure is the share of the time that an HP pod may wait for a CPU, on a node without a
	// QoS application. 0 leaves pressure unread.
	MaxPressure units.Percent
	// HPUsage adds HP containers to the container stats.
	HPUsage bool
	// PodMetrics lets /metrics name the BE pods that are held back the most.
	PodMetrics bool
}

// DefaultSettings returns the settings of an agent without a config file.
func DefaultSettings() Settings { return *setting.Reset(new(Settings)) }

var defaultMinQuota = units.Amount{Share: 5}

// Keys implements [setting.Group].
func (s *Settings) Keys() []setting.Key {
	p, percentOrAuto := &s.Policy, setting.Or(setting.Auto, setting.Percent)
	ratio := setting.Number[float64](0.01, 10)
	return []setting.Key{
		setting.One("cpu.targetUtilization", &p.Target, 0, percentOrAuto,
			"The utilization target: how busy BE work may make the CPUs that it runs on. "+
				"`auto` is 97%, or less on a kernel without the idle class."),
		setting.One("cpu.growBelow", &p.GrowBelow, 0, percentOrAuto,
			"BE work gets more CPU only while the load is below this. `auto` is `cpu.targetUtilization`."),
		setting.One("cpu.minQuota", &p.MinQuota, defaultMinQuota, minQuotaType(),
			"The least quota of each BE container."),
		setting.One("cpu.maxQuota", &p.MaxQuota, units.Amount{Share: 95}, maxQuotaType(),
			"The greatest quota of each BE container. It may not be below `cpu.minQuota`. "+
				"If one is a share and the other is in CPUs, and they cross on some node, this one wins there."),
		setting.One("cpu.period", &p.Period, units.DefaultPeriod, periodType(),
			"The period over which the kernel enforces a quota."),
		setting.One("cpu.admissionDelay", &s.AdmissionDelay, 5*time.Second, setting.Duration(0, 10*time.Minute),
			"How long a new BE container runs without a quota, so that a JVM sizes its thread pools for the node."),
		setting.One("cpu.idlePriority", &s.IdlePriority, true, setting.Bool,
			"Lowers the CPU priority of BE pods, so that the kernel runs services first."),
		setting.One("cpu.mixedGuard", &s.MixedGuard, true, setting.Bool,
			"Protects Guaranteed services from Burstable BE pods. It needs `cpu.idlePriority`."),
		setting.One("feedback.growthRatio", &p.GrowthRatio, 0.5, ratio,
			"The cap rises in steps of this ratio times the slack's distance from `feedback.shrinkBelow`."),
		setting.One("feedback.shrinkRatio", &p.ShrinkRatio, 1, ratio,
			"The cap falls in steps of this ratio times the slack's distance from `feedback.shrinkBelow`."),
		setting.One("feedback.maxPressure", &s.MaxPressure, 25, pressureType(),
			"On a node without an SLO, the share of the time that a service may wait for a CPU before BE work is cut."),
		setting.One("stats.hpContainers", &s.HPUsage, false, setting.Bool,
			"Writes `container_cpu` for the containers of services too."),
		setting.One("stats.podMetrics", &s.PodMetrics, false, setting.Bool,
			"Names up to ten BE pods in `/metrics`, which anyone who can reach the agent's port can read."),

		setting.Alias("quota_controller.min_be_quota", "cpu.minQuota", &p.MinQuota, fractionType),
		setting.Alias("quota_controller.max_be_quota", "cpu.maxQuota", &p.MaxQuota, fractionType),
		setting.Alias("quota_controller.load_threshold_shrink", "cpu.targetUtilization", &p.Target, loadType),
		setting.Alias("quota_controller.load_threshold_grow", "cpu.growBelow", &p.GrowBelow, loadType),
		setting.Alias("quota_controller.BE_growth_ratio", "feedback.growthRatio", &p.GrowthRatio, ratio),
		setting.Alias("quota_controller.BE_shrink_ratio", "feedback.shrinkRatio", &p.ShrinkRatio, ratio),
		setting.Ignored("quota_controller.min_shares"),
	}
}

// usualNode is where a minimum in CPUs is compared with a maximum that is a share. On a node so small
// that the two cross, the maximum wins.
const usualNode = 8 * units.Core

// Complete implements [setting.Completer].
func (s *Settings) Complete(file setting.File) error {
	least, most := s.Policy.MinQuota, s.Policy.MaxQuota
	crossed := fmt.Sprintf("%s is %v, above %s at %v",
		file.Where("cpu.minQuota"), least, file.Where("cpu.maxQuota"), most)
	if least.Fixed > most.Fixed && most.Fixed > 0 || least.Share > most.Share && most.Share > 0 {
		return fmt.Errorf("%s: lower the one or raise the other", crossed)
	}
	node := usualNode
	if most.Fixed > 0 { // A share is least on the smallest node. The default one gives way to any maximum.
		node = units.Core
	}
	if least != defaultMinQuota && least.On(node) > most.On(node) {
		return fmt.Errorf("%s on a node of %v: lower the one, raise the other, or give both in one unit", crossed, node)
	}
	return nil
}

func periodType() setting.Type[units.Microseconds] {
	duration := setting.Duration(units.MinPeriod.Duration(), units.MaxPeriod.Duration())
	return setting.Type[units.Microseconds]{
		Range: duration.Range, Schema: duration.Schema, Durations: duration.Durations,
		Format: func(period units.Microseconds) string { return period.Duration().String() },
		Parse: func(text string) (units.Microseconds, error) {
			period, err := duration.Parse(text)
			return units.Microseconds(period.Microseconds()), err
		},
	}
}

func pressureType() setting.Type[units.Percent] {
	kind := setting.Or("off", setting.Percent)
	kind.Schema = setting.AnyOf(kind.Schema, `{"const": false}`) // Helm reads an unquoted off as false.
	return kind
}

const (
	// cpusPattern keeps out the suffixes that make no sense for CPUs, such as M for m.
	cpusPattern = `[0-9]{0,7}(\.[0-9]{0,9})?(m|[eE][+-]?[0-9]{1,2})?`
	mostCPUs    = 9999
	// A bare number above plausibleMinQuota is far likelier a percentage than CPUs for every container.
	// From doubtfulMaxQuota on a maximum may be one too, but many CPUs are a sound maximum on a large node.
	plausibleMinQuota, doubtfulMaxQuota = 2, 10
)

var plainCPUs = regexp.MustCompile(`^` + cpusPattern + `$`)

func maxQuotaType() setting.Type[units.Amount] {
	return setting.Type[units.Amount]{
		Range: "a share of the node up to 100%, or CPUs such as 100m or 1.5",
		Schema: setting.AnyOf(
			setting.Percent.Schema,
			`{"allOf": [`+setting.Matching(cpusPattern)+`], "pattern": "^[\\s0.]*[1-9]"}`,
			fmt.Sprintf(`{"type": "number", "exclusiveMinimum": 0, "maximum": %d}`, mostCPUs),
		),
		Parse: parseAmount, Format: units.Amount.String, Doubt: doubtMaxQuota,
	}
}

func minQuotaType() setting.Type[units.Amount] {
	bare := fmt.Sprintf(`{"type": "number", "exclusiveMinimum": %d, "maximum": 100}`, plausibleMinQuota)
	return setting.Type[units.Amount]{
		Range: fmt.Sprintf("a share of the node such as 5%%, or CPUs such as 100m, with a unit if above %d",
			plausibleMinQuota),
		Schema: `{"allOf": [` + maxQuotaType().Schema + `], "not": ` + bare + `}`,
		Parse:  parseMinQuota, Format: units.Amount.String,
	}
}

func parseAmount(text string) (units.Amount, error) {
	if strings.HasSuffix(text, "%") {
		share, err := setting.Percent.Parse(text)
		return units.Amount{Share: share}, err
	}
	if plainCPUs.MatchString(text) {
		cpus, err := quantity.ParseQuantity(text)
		if err == nil && cpus.Sign() > 0 && cpus.CmpInt64(mostCPUs) <= 0 {
			return units.Amount{Fixed: units.Millicores(cpus.MilliValue())}, nil
		}
	}
	return units.Amount{}, fmt.Errorf("%q is neither a share of the node, such as 5%%, "+
		"nor CPUs above 0, such as 100m or 1.5", text)
}

// bareCPUs returns an amount that is written without a unit, and could be a percentage that lacks its sign.
func bareCPUs(text string) float64 {
	if number, err := strconv.ParseFloat(text, 64); err == nil && number <= 100 {
		return number
	}
	return 0
}

func parseMinQuota(text string) (units.Amount, error) {
	if cpus := bareCPUs(text); cpus > plausibleMinQuota {
		return units.Amount{}, fmt.Errorf("%v could be a share of the node or CPUs: write %[1]v%% or %vm",
			cpus, cpus*float64(units.Core))
	}
	return parseAmount(text)
}

func doubtMaxQuota(text string) string {
	cpus := bareCPUs(text)
	if cpus < doubtfulMaxQuota {
		return ""
	}
	return fmt.Sprintf("is %v CPUs: write %[1]v%% for a share of the node, or %vm if CPUs are meant",
		cpus, cpus*float64(units.Core))
}

// fractionType is a share of the node as be-controller writes it.
var fractionType = setting.Type[units.Amount]{
	Format: func(a units.Amount) string { return fmt.Sprint(float64(a.Share) / 100) },
	Parse: func(text string) (units.Amount, error) {
		if strings.HasSuffix(text, "%") {
			return parseAmount(text)
		}
		fraction, err := setting.Number[float64](0.0001, 1).Parse(text)
		if err != nil {
			return units.Amount{}, fmt.Errorf("%w, as a fraction of the node", err)
		}
		return units.Amount{Share: units.Percent(math.Round(fraction*1e6) / 1e4)}, nil
	},
}

// loadType is a load as be-controller writes it. More than 100 meant "never" there, and counts as 100.
var loadType = setting.Type[units.Percent]{
	Format: units.Percent.String,
	Parse: func(text string) (units.Percent, error) {
		load, err := setting.Number[units.Percent](1, 1000).Parse(strings.TrimSpace(strings.TrimSuffix(text, "%")))
		if err != nil {
			return 0, fmt.Errorf("%q is not a load in percent from 1 up, such as 80", text)
		}
		return min(load, 100), nil
	},
}
