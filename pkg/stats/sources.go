package stats

import (
	"cmp"
	"slices"
	"time"
)

// Sources is the state of the sources of latency.
type Sources struct {
	OK      int `json:"ok" metric:"slo_sources{health=ok}" help:"Sources of latency that give a signal." family:"Sources of latency."`
	Waiting int `json:"waiting" metric:"slo_sources{health=waiting}" help:"Sources of latency that answer, but have too few samples."`
	Failing int `json:"failing" influx:"cpu_quota.failing_sources" metric:"slo_sources{health=failing}" help:"Sources of latency that fail."`
	// Problems says what is wrong with each failing one, and with an SLO that is set up in vain.
	Problems []Problem `json:"problems,omitempty"`
	// Apps holds the sources that have a target.
	Apps []App `json:"apps,omitempty"`
}

// Problem is why an SLO has no effect. Pod is empty for the PromQL query.
type Problem struct {
	Namespace string `json:"namespace,omitempty"`
	Pod       string `json:"pod,omitempty"`
	Cause     string `json:"cause"`
}

// SLOFix says what to do about a pod's [Problem], whose cause has the particulars.
const SLOFix = "correct that. A pod's label and annotations come from its template, and docs/slo.md lists them"

// App is one pod of a QoS application, or the PromQL query.
type App struct {
	// Name is that of the pod's Deployment, StatefulSet or other owner, or else its own. The query's is promql.
	Name      string `json:"name" influx:"slo.app_name" help:"The pod's Deployment or other owner, or else the pod, or promql."`
	Namespace string `json:"namespace,omitempty" influx:"slo.namespace_name" help:"Its namespace."`
	Pod       string `json:"pod,omitempty" influx:"slo.pod_name" help:"Its pod."`

	Target time.Duration `json:"targetNanoseconds" influx:"slo.target" metric:"slo_target_seconds{slo_namespace=.Namespace,slo_app=.Name}" help:"The latency that a QoS application is to stay below."`
	// Measured is set if the next two are fresh.
	Measured bool          `json:"measured"`
	Latency  time.Duration `json:"latencyNanoseconds" influx:"slo.latency" metric:"slo_latency_seconds{slo_namespace=.Namespace,slo_app=.Name}" if:"Measured" help:"A QoS application's latency. Only with a signal."`
	Slack    Slack         `json:"slack" influx:"slo.slack" metric:"slo_slack_ratio{slo_namespace=.Namespace,slo_app=.Name}" if:"Measured" help:"A QoS application's (target − latency) / target. Only with a signal."`
}

// worstPods returns, of each application, the pod with the least slack.
func (s Sources) worstPods() []App {
	byApp := func(a, b App) int { return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name)) }
	slack := func(a App) Slack {
		if a.Measured {
			return a.Slack
		}
		return 2 // No measured slack is above 1.
	}
	worstFirst := func(a, b App) int { return cmp.Or(byApp(a, b), cmp.Compare(slack(a), slack(b))) }
	apps := slices.SortedFunc(slices.Values(s.Apps), worstFirst)
	return slices.CompactFunc(apps, func(a, b App) bool { return byApp(a, b) == 0 })
}
