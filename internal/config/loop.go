package config

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"gleaner.dev/gleaner/internal/setting"
	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/podtracker"
)

// The public packages controller and podtracker know no config file, so their keys are declared here.
type (
	loopSettings controller.Settings
	classRules   podtracker.Rules
)

const minInterval, maxInterval = 100 * time.Millisecond, time.Minute

func (s *loopSettings) Keys() []setting.Key {
	d := controller.DefaultSettings()
	return []setting.Key{
		setting.One("mode", &s.Mode, d.Mode, modeType,
			"`enforce` gives BE pods what services leave over. "+
				"`observe` puts every value back, and only reports what the agent would do. "+
				"`suppress` holds BE pods at the minimum of each resource, for emergencies."),
		setting.One("cpu.interval", &s.Interval, d.Interval, setting.Duration(minInterval, maxInterval),
			"The time between the agent's decisions. An urgent one waits for a second at most."),
		setting.One("stats.containerInterval", &s.StatsInterval, d.StatsInterval, setting.Duration(time.Second, time.Hour),
			"The time between two points of the measurements `container_cpu` and `namespace_use`."),

		setting.Alias("quota_controller.period", "cpu.interval", &s.Interval, secondsType),
		setting.Alias("quota_controller.disabled", "mode", &s.Mode, disabledType),
		setting.Ignored("quota_controller.write_metrics"),
		setting.Ignored("ctlloc"),
		setting.Ignored("write_metrics"),
		setting.Ignored("net_controller"),
	}
}

func (r *classRules) Keys() []setting.Key {
	sparkDriver := labels.SelectorFromSet(labels.Set{"spark-role": "driver"})
	return []setting.Key{
		setting.List("bestEffort.selectors", &r.Selectors, nil, selectorType,
			"A pod that matches any of these is best-effort (BE), unless it is excluded or belongs to a DaemonSet. "+
				"The label `hyperpilot.io/wclass` on a pod wins over every key in this section."),
		setting.List("bestEffort.namespaces", &r.Namespaces, nil, someNamespacesType,
			"The pods in these namespaces are BE too."),
		setting.List("bestEffort.priorityClasses", &r.PriorityClasses, nil, priorityClassType,
			"The pods of these priority classes are BE too."),
		setting.One("bestEffort.qosBestEffort", &r.QoSBestEffort, false, setting.Bool,
			"Makes the pods of Kubernetes' BestEffort QoS class BE too."),
		setting.List("bestEffort.excludeNamespaces", &r.ExcludeNamespaces, []string{"kube-system"}, someNamespacesType,
			"The rules of this section make no pod in these namespaces BE."),
		setting.List("bestEffort.excludeSelectors", &r.ExcludeSelectors, []labels.Selector{sparkDriver}, selectorType,
			"The rules of this section make no pod BE that matches any of these. "+
				"The default spares Spark's drivers, because a starved driver loses its whole job."),
	}
}

var modeType = setting.Type[controller.Mode]{
	Range: "enforce, observe or suppress", Schema: `{"enum": ["enforce", "observe", "suppress"]}`,
	Format: func(mode controller.Mode) string { return string(mode) },
	Parse: func(text string) (controller.Mode, error) {
		if strings.EqualFold(text, "k8s") || strings.EqualFold(text, "docker") {
			return "", errNoEffect // In be-controller's file, mode names the platform.
		}
		return controller.ParseMode(text)
	},
}

var secondsType = setting.Type[time.Duration]{
	Format: func(d time.Duration) string { return fmt.Sprint(d.Seconds()) },
	Parse: func(text string) (time.Duration, error) {
		seconds, err := setting.Number[float64](minInterval.Seconds(), maxInterval.Seconds()).Parse(text)
		if err != nil {
			return 0, fmt.Errorf("%w, in seconds", err)
		}
		return time.Duration(math.Round(seconds*1e3)) * time.Millisecond, nil
	},
}

var disabledType = setting.Type[controller.Mode]{
	Format: func(mode controller.Mode) string { return strconv.FormatBool(mode == controller.Observe) },
	Parse: func(text string) (controller.Mode, error) {
		disabled, err := setting.Bool.Parse(text)
		if err == nil && !disabled {
			return "", errSetsNothing
		}
		return controller.Observe, err
	},
}

var selectorType = setting.Type[labels.Selector]{
	Range: "label selectors", Schema: setting.Matching(`[\s!]*\w[\w\s./=!<>(),-]*`), Format: labels.Selector.String,
	Parse: func(text string) (labels.Selector, error) {
		selector, err := labels.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("%q is not a label selector, such as tier=batch: %w", text, err)
		}
		if selector.Empty() {
			return nil, errors.New("an empty selector would match every pod: remove it")
		}
		return selector, nil
	},
}

var someNamespacesType = setting.Name(
	setting.NamespacePattern.Range,
	`{"allOf": [`+setting.NamespacePattern.Schema+`], "pattern": "[a-z0-9-]"}`,
	func(text string) error {
		if text != "" && strings.Trim(text, "*") == "" {
			return fmt.Errorf("%q would match every pod: use a name, or a pattern such as ci-*", text)
		}
		return setting.CheckNamespace(text)
	},
)

var priorityClassType = setting.Name(
	"priority classes",
	setting.Matching(`[a-z0-9]([a-z0-9.-]*[a-z0-9])?`),
	func(text string) error {
		if len(validation.IsDNS1123Subdomain(text)) > 0 {
			return fmt.Errorf("%q cannot be the name of a priority class: "+
				"use lower-case letters, digits, hyphens and dots", text)
		}
		return nil
	},
)
