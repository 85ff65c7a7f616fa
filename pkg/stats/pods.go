package stats

import (
	"cmp"
	"slices"

	"gleaner.dev/gleaner/pkg/units"
)

// mostNamed is how many pods /metrics names for each condition.
const mostNamed = 5

// topPod has labels of its own for its names: Prometheus gives "namespace" and "pod" to the agent's.
type topPod struct {
	Condition, Namespace, Name string
	Use                        units.Millicores `metric:"top_be_pod_cores{condition=.Condition,be_namespace=.Namespace,be_pod=.Name}" help:"Only with stats.podMetrics: the use of the five busiest BE pods that are throttled, and of those that are starved."`
}

func (p Pod) throttled() bool {
	return slices.ContainsFunc(p.Containers, func(c Container) bool { return c.Throttled })
}

func (c *CPU) topPods() (top []topPod) {
	if !c.PodMetrics {
		return nil
	}
	pods := slices.SortedStableFunc(slices.Values(c.Pods), func(a, b Pod) int { return cmp.Compare(b.Use, a.Use) })
	for condition, holds := range map[string]func(Pod) bool{"throttled": Pod.throttled, "starved": func(p Pod) bool { return p.Starved }} {
		named := map[[2]string]bool{} // A pod can overlap with its successor of the same name.
		for _, pod := range pods {
			if name := [2]string{pod.Namespace, pod.Name}; holds(pod) && !named[name] && len(named) < mostNamed {
				named[name], top = true, append(top, topPod{condition, pod.Namespace, pod.Name, pod.Use})
			}
		}
	}
	return top
}
