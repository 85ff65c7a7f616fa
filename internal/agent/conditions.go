package agent

import (
	"fmt"

	"gleaner.dev/gleaner/internal/slo"
	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/stats"
)

// ownConditions judges all of a record that belongs to no part.
func ownConditions(r *stats.Record) []stats.Condition {
	conditions := settingsConditions(r)
	if r.Influx != nil && r.Influx.Problem != "" {
		conditions = append(conditions, stats.Condition{
			Reason: "StatsNotWritten", Severity: stats.Failure, Check: stats.CheckInfluxDB,
			Message: "stats do not reach InfluxDB: " + r.Influx.Problem, Fix: stats.InfluxFix,
			Event: &stats.EventRule{After: stats.Settle},
		})
	}
	for _, problem := range r.Sources.Problems {
		conditions = append(conditions, slo.Condition(problem))
	}
	for _, denied := range r.Cluster.Denied {
		conditions = append(conditions, stats.Condition{
			Reason: "PermissionDenied", Severity: stats.Warning, Check: stats.CheckAgent,
			Message: "no permission: " + denied, Fix: "grant it as the chart does",
		})
	}
	if mode, has := modeCondition(r); has {
		conditions = append(conditions, mode)
	}
	return conditions
}

func settingsConditions(r *stats.Record) (conditions []stats.Condition) {
	if refused := r.Config.LabelRefused; refused != "" {
		conditions = append(conditions, stats.Condition{
			Reason: "ModeLabelRefused", Severity: stats.Failure, Check: stats.CheckAgent,
			Message: fmt.Sprintf("the node's label is ignored, and the mode is %s: %s", r.Mode, refused),
			Fix:     "correct the node's label " + modeLabelKey + ", or remove it", Event: &stats.EventRule{},
		})
	}
	if refused := r.Config.Refused; refused != "" {
		severity := stats.Warning
		if r.Config.NoneGood {
			severity = stats.Failure
		}
		conditions = append(conditions, stats.Condition{
			Reason: "ConfigRefused", Severity: severity, Check: stats.CheckAgent,
			Message: fmt.Sprintf("the config is refused, and %s: %s", r.Config.Fallback(), refused),
			Fix:     "correct it, with `gleaner config check`", Event: &stats.EventRule{},
		})
	}
	return conditions
}

// modeCondition is for the modes that nobody means to stay in.
func modeCondition(r *stats.Record) (stats.Condition, bool) {
	c := stats.Condition{
		Severity: stats.Advice, Check: stats.CheckAgent, Fix: "unless that is meant, set mode: enforce in the config",
	}
	if r.Config.ModeByLabel {
		c.Fix = fmt.Sprintf("unless that is meant, run `kubectl label node NODE %s-`", modeLabelKey)
	}
	switch controller.Mode(r.Mode) {
	case controller.Observe:
		c.Reason = "Observing"
		c.Message = "the agent runs in observe mode, so no BE pod is held back and no service is protected"
		// A whole fleet that observes is meant to.
		if r.Config.ModeByLabel && r.BEPods > 0 {
			c.Event = &stats.EventRule{After: stats.Settle}
		}
	case controller.Suppress: // Its Event is BEDisabled.
		c.Reason = "Suppressing"
		c.Message = "the agent runs in suppress mode, so every BE pod is held at the minimum"
	}
	return c, c.Reason != ""
}
