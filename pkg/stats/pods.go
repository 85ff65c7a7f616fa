package stats

import (
	"cmp"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"gleaner.dev/gleaner/pkg/units"
)

// mostNamed is how many pods /metrics names for each condition.
const mostNamed = 5

// conditions counts the BE pods in each. A pod can be in several.
type conditions struct{ held, notEnforced, starved, canEscape float64 }

func (r *Record) conditions() (c conditions) {
	for _, pod := range r.Pods {
		c.held += truth(pod.Held)
		c.notEnforced += truth(pod.NotEnforced != "")
		c.starved += truth(pod.Starved)
		c.canEscape += truth(pod.CanEscape)
	}
	return c
}

func (p Pod) throttled() bool {
	return slices.ContainsFunc(p.Containers, func(c Container) bool { return c.Throttled })
}

// topPods names the busiest pods in each condition. Prometheus gives "namespace" and "pod" to the agent's own.
func (m metrics) topPods(pods []Pod) {
	desc := prometheus.NewDesc("gleaner_top_be_pod_cores", "Use of the five busiest BE pods in each condition.", []string{"condition", "be_namespace", "be_pod"}, nil)
	pods = slices.Clone(pods)
	slices.SortStableFunc(pods, func(a, b Pod) int { return cmp.Compare(b.Use, a.Use) })
	for condition, holds := range map[string]func(Pod) bool{"throttled": Pod.throttled, "starved": func(p Pod) bool { return p.Starved }} {
		named := map[[2]string]bool{} // A pod can overlap with its successor of the same name.
		for _, pod := range pods {
			if name := [2]string{pod.Namespace, pod.Name}; holds(pod) && !named[name] && len(named) < mostNamed {
				named[name] = true
				m <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(pod.Use)/float64(units.Core), condition, pod.Namespace, pod.Name)
			}
		}
	}
}
