package config

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"

	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/units"
)

const minInterval, maxInterval = 100 * time.Millisecond, time.Minute

// key is one setting: its dotted name, and how it is read from the file and written back.
type key struct {
	name  string
	read  func(*yaml.Node) error
	write func() string
	// sets is, for a key of Hyperpilot's, the key that it stands for.
	sets string
}

func (c *Config) keys() []key {
	s, r, ladder, query, eviction := &c.CPU.Policy, &c.Rules, &c.CPU.Policy.Ladder, &c.SLO.PromQL, &c.Cluster.Eviction
	same := func(text string) string { return text }
	return []key{
		scalar("mode", &c.Loop.Mode, controller.ParseMode, func(m controller.Mode) string { return string(m) }),
		list("bestEffort.selectors", &r.Selectors, parseSelector, labels.Selector.String),
		list("bestEffort.namespaces", &r.Namespaces, parseSomeNamespaces, same),
		list("bestEffort.priorityClasses", &r.PriorityClasses, parsePriorityClass, same),
		scalar("bestEffort.qosBestEffort", &r.QoSBestEffort, parseBool, strconv.FormatBool),
		list("bestEffort.excludeNamespaces", &r.ExcludeNamespaces, parseSomeNamespaces, same),
		list("bestEffort.excludeSelectors", &r.ExcludeSelectors, parseSelector, labels.Selector.String),
		scalar("cpu.interval", &c.Loop.Interval, durationIn(minInterval, maxInterval), time.Duration.String),
		scalar("cpu.targetUtilization", &s.Target, percentOr(auto), formatPercentOr(auto)),
		scalar("cpu.growBelow", &s.GrowBelow, percentOr(auto), formatPercentOr(auto)),
		scalar("cpu.minQuota", &s.MinQuota, parseMinimum, units.Amount.String),
		scalar("cpu.maxQuota", &s.MaxQuota, c.parseMaximum, units.Amount.String),
		scalar("cpu.period", &s.Period, parsePeriod, func(p units.Microseconds) string { return p.Duration().String() }),
		scalar("cpu.admissionDelay", &c.CPU.AdmissionDelay, durationIn(0, 10*time.Minute), time.Duration.String),
		scalar("cpu.idlePriority", &c.CPU.IdlePriority, parseBool, strconv.FormatBool),
		scalar("cpu.mixedGuard", &c.CPU.MixedGuard, parseBool, strconv.FormatBool),
		scalar("memory.protect", &c.Memory.Protect, parseBool, strconv.FormatBool),
		scalar("memory.headroom", &c.Memory.Headroom, parseHeadroom, formatHeadroom),
		scalar("disk.protect", &c.Disk.Protect, parseBool, strconv.FormatBool),
		scalar("disk.cachedWrites", &c.Disk.CachedWrites, parseBool, strconv.FormatBool),
		scalar("disk.removableDisks", &c.Disk.RemovableDisks, parseBool, strconv.FormatBool),
		scalar("disk.patchedKernel", &c.Disk.PatchedKernel, parseBool, strconv.FormatBool),
		scalar("disk.device", &c.Disk.Device, parseDevice, strconv.Quote),
		scalar("disk.maxReadIOPS", &c.Disk.Maximum.Read, parseIOPS, formatIOPS),
		scalar("disk.maxWriteIOPS", &c.Disk.Maximum.Write, parseIOPS, formatIOPS),
		list("slo.namespaces", &c.SLO.Namespaces, parseNamespacePattern, same),
		scalar("slo.interval", &c.SLO.Interval, durationIn(100*time.Millisecond, 5*time.Minute), time.Duration.String),
		scalar("slo.timeout", &c.SLO.Timeout, durationIn(100*time.Millisecond, time.Minute), time.Duration.String),
		scalar("promql.url", &query.URL, parseURL, strconv.Quote),
		scalar("promql.query", &query.Query, parseText, strconv.Quote),
		scalar("promql.target", &query.Target, c.parseTarget, time.Duration.String),
		scalar("promql.interval", &query.Interval, durationIn(time.Second, 10*time.Minute), time.Duration.String),
		scalar("promql.tokenFile", &query.TokenFile, parseText, strconv.Quote),
		scalar("promql.clusterWide", &query.ClusterWide, parseBool, strconv.FormatBool),
		number("feedback.growAbove", &ladder.GrowAbove, -10, 1),
		number("feedback.shrinkBelow", &ladder.ShrinkBelow, -10, 1),
		number("feedback.resetBelow", &ladder.ResetBelow, -10, 1),
		number("feedback.disableBelow", &ladder.DisableBelow, -10, 1),
		number("feedback.hysteresis", &ladder.Hysteresis, 0, 0.5),
		number("feedback.growthRatio", &ladder.GrowthRatio, 0.01, 10),
		number("feedback.shrinkRatio", &ladder.ShrinkRatio, 0.01, 10),
		scalar("feedback.maxPressure", &c.CPU.MaxPressure, percentOr(off), formatPercentOr(off)),
		scalar("cluster.nodeLabel", &c.Cluster.NodeLabel, parseBool, strconv.FormatBool),
		scalar("cluster.batchCPU", &c.Cluster.BatchCPU, parseBool, strconv.FormatBool),
		scalar("cluster.batchMemory", &c.Cluster.BatchMemory, parseBool, strconv.FormatBool),
		scalar("cluster.events", &c.Cluster.Events, parseBool, strconv.FormatBool),
		list("eviction.namespaces", &eviction.Namespaces, parseNamespace, same),
		scalar("eviction.afterViolation", &eviction.AfterViolation, durationIn(time.Second, 24*time.Hour), time.Duration.String),
		scalar("eviction.afterStarvation", &eviction.AfterStarvation, durationIn(time.Second, 24*time.Hour), time.Duration.String),
		scalar("eviction.cooldown", &eviction.Cooldown, durationIn(time.Second, 24*time.Hour), time.Duration.String),
		scalar("stats.containerInterval", &c.CPU.UsageInterval, durationIn(time.Second, time.Hour), time.Duration.String),
		scalar("stats.hpContainers", &c.CPU.HPUsage, parseBool, strconv.FormatBool),
		scalar("stats.podMetrics", &c.CPU.PodMetrics, parseBool, strconv.FormatBool),
	}
}

func scalar[T any](name string, field *T, parse func(string) (T, error), format func(T) string) key {
	return key{name: name, read: func(node *yaml.Node) (err error) {
		if node.Kind != yaml.ScalarNode {
			return fmt.Errorf("expected one value, such as %s", format(*field))
		}
		*field, err = parse(strings.TrimSpace(node.Value))
		return err
	}, write: func() string { return format(*field) }}
}

func number[T ~float64](name string, field *T, least, most float64) key {
	return scalar(name, field, numberIn[T](least, most), func(value T) string { return strconv.FormatFloat(float64(value), 'f', -1, 64) })
}

func list[T any](name string, field *[]T, parse func(string) (T, error), format func(T) string) key {
	return key{name: name, read: func(node *yaml.Node) error {
		if node.Kind != yaml.SequenceNode {
			return errors.New("expected a list, such as [one, two]")
		}
		*field = nil
		for _, item := range node.Content {
			if item = resolve(item); item.Kind != yaml.ScalarNode || isNull(item) {
				return errors.New("expected a list of plain values, such as [one, two]")
			}
			value, err := parse(strings.TrimSpace(item.Value))
			if err != nil {
				return err
			}
			*field = append(*field, value)
		}
		return nil
	}, write: func() string {
		items := make([]string, len(*field))
		for i, value := range *field {
			items[i] = strconv.Quote(format(value))
		}
		return "[" + strings.Join(items, ", ") + "]"
	}}
}

func lookUp(keys []key, name string) (found *key, isSection bool) {
	for i, k := range keys {
		if k.name == name {
			return &keys[i], false
		}
		isSection = isSection || strings.HasPrefix(k.name, name+".")
	}
	return nil, isSection
}

func exampleIn(keys []key, prefix string) string {
	k := keys[slices.IndexFunc(keys, func(k key) bool { return strings.HasPrefix(k.name, prefix) })]
	return fmt.Sprintf("%q", strings.TrimPrefix(k.name, prefix)+": "+k.write())
}
