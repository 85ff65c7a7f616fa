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
	"gleaner.dev/gleaner/pkg/cpu"
)

// key is one setting: its dotted name, and how it is read from the file and written back.
type key struct {
	name  string
	read  func(*yaml.Node) error
	write func() string
}

func (c *Config) keys() []key {
	s, r, ladder, query, eviction := &c.Settings, &c.Rules, &c.Settings.Ladder, &c.SLO.PromQL, &c.Cluster.Eviction
	same := func(text string) string { return text }
	return []key{
		scalar("mode", &s.Mode, controller.ParseMode, func(m controller.Mode) string { return string(m) }),
		list("bestEffort.selectors", &r.Selectors, parseSelector, labels.Selector.String),
		list("bestEffort.namespaces", &r.Namespaces, parseNamespace, same),
		list("bestEffort.priorityClasses", &r.PriorityClasses, parsePriorityClass, same),
		scalar("bestEffort.qosBestEffort", &r.QoSBestEffort, parseBool, strconv.FormatBool),
		list("bestEffort.excludeNamespaces", &r.ExcludeNamespaces, parseNamespace, same),
		list("bestEffort.excludeSelectors", &r.ExcludeSelectors, parseSelector, labels.Selector.String),
		scalar("cpu.interval", &s.Interval, durationIn(100*time.Millisecond, time.Minute), time.Duration.String),
		scalar("cpu.targetUtilization", &s.Target, percentOr(auto), formatPercentOr(auto)),
		scalar("cpu.growBelow", &s.GrowBelow, percentOr(auto), formatPercentOr(auto)),
		scalar("cpu.minQuota", &s.MinQuota, parseAmount, cpu.Amount.String),
		scalar("cpu.maxQuota", &s.MaxQuota, parseAmount, cpu.Amount.String),
		scalar("cpu.period", &s.Period, parsePeriod, func(p cpu.Microseconds) string { return p.Duration().String() }),
		scalar("cpu.admissionDelay", &s.AdmissionDelay, durationIn(0, 10*time.Minute), time.Duration.String),
		scalar("cpu.idlePriority", &s.IdlePriority, parseBool, strconv.FormatBool),
		scalar("cpu.mixedGuard", &s.MixedGuard, parseBool, strconv.FormatBool),
		list("slo.namespaces", &c.SLO.Namespaces, parseNamespaceOrAll, same),
		scalar("slo.interval", &c.SLO.Interval, durationIn(100*time.Millisecond, 5*time.Minute), time.Duration.String),
		scalar("slo.timeout", &c.SLO.Timeout, durationIn(100*time.Millisecond, time.Minute), time.Duration.String),
		scalar("promql.url", &query.URL, parseURL, strconv.Quote),
		scalar("promql.query", &query.Query, parseText, strconv.Quote),
		scalar("promql.target", &query.Target, durationIn(0, time.Hour), time.Duration.String),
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
		scalar("feedback.maxPressure", &s.MaxPressure, percentOr(off), formatPercentOr(off)),
		scalar("cluster.nodeLabel", &c.Cluster.NodeLabel, parseBool, strconv.FormatBool),
		scalar("cluster.batchCPU", &c.Cluster.BatchCPU, parseBool, strconv.FormatBool),
		scalar("cluster.events", &c.Cluster.Events, parseBool, strconv.FormatBool),
		list("eviction.namespaces", &eviction.Namespaces, parseNamespace, same),
		scalar("eviction.afterViolation", &eviction.AfterViolation, durationIn(time.Second, 24*time.Hour), time.Duration.String),
		scalar("eviction.afterStarvation", &eviction.AfterStarvation, durationIn(time.Second, 24*time.Hour), time.Duration.String),
		scalar("eviction.cooldown", &eviction.Cooldown, durationIn(time.Second, 24*time.Hour), time.Duration.String),
		scalar("stats.containerInterval", &s.UsageInterval, durationIn(time.Second, time.Hour), time.Duration.String),
		scalar("stats.hpContainers", &s.HPUsage, parseBool, strconv.FormatBool),
	}
}

func scalar[T any](name string, field *T, parse func(string) (T, error), format func(T) string) key {
	return key{name, func(node *yaml.Node) (err error) {
		if node.Kind != yaml.ScalarNode {
			return fmt.Errorf("expected one value, such as %s", format(*field))
		}
		*field, err = parse(strings.TrimSpace(node.Value))
		return err
	}, func() string { return format(*field) }}
}

func number[T ~float64](name string, field *T, least, most float64) key {
	return scalar(name, field, numberIn[T](least, most), func(value T) string { return strconv.FormatFloat(float64(value), 'f', -1, 64) })
}

func list[T any](name string, field *[]T, parse func(string) (T, error), format func(T) string) key {
	return key{name, func(node *yaml.Node) error {
		if node.Kind != yaml.SequenceNode {
			return errors.New("expected a list, such as [one, two]")
		}
		*field = nil
		size := 0
		for _, item := range node.Content {
			if item = resolve(item); item.Kind != yaml.ScalarNode || isNull(item) {
				return errors.New("expected a list of plain values, such as [one, two]")
			}
			if size += len(item.Value); size > maxFileSize {
				return errors.New("its aliases expand to more than 1 MiB")
			}
			value, err := parse(strings.TrimSpace(item.Value))
			if err != nil {
				return err
			}
			*field = append(*field, value)
		}
		return nil
	}, func() string {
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

// nearest returns the key or section that name is most like. A key under the wrong section counts
// as alike.
func nearest(keys []key, name string) string {
	name = strings.ToLower(name[:min(len(name), 100)])
	best, least := "", 0
	for _, k := range keys {
		section, leaf, _ := strings.Cut(k.name, ".")
		for _, candidate := range [][2]string{{k.name, k.name}, {section, section}, {leaf, k.name}} {
			like := strings.ToLower(candidate[0])
			d := min(distance(name, like), 1+distance(name[strings.LastIndex(name, ".")+1:], like))
			if like != "" && (best == "" || d < least) {
				best, least = candidate[1], d
			}
		}
	}
	return best
}

// distance counts the edits that turn a into b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
