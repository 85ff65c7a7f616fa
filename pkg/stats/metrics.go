package stats

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"gleaner.dev/gleaner/pkg/units"
)

// ownState is what a server reports of itself.
type ownState struct {
	Active bool `metric:"active" help:"1 if this agent acts on the node, 0 while it starts or waits for another."`
	Points *Points
}

// collector reads the latest record at each scrape. No metric names a BE pod unless the record allows
// it, and the number of series has a bound.
type collector struct{ server *Server }

// Describe sends nothing, which makes the collector unchecked: what it has depends on the record.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	r := c.server.latest.Load()
	own := ownState{Active: r != nil}
	if c.server.influx.State() != nil {
		own.Points = new(c.server.influx.Points())
	}
	collect(&own, out)
	if r == nil {
		return
	}
	collect(r, out)
	for _, part := range r.Parts {
		collect(&part, out)
		if part.Figures != nil {
			collect(part.Figures, out)
		}
	}
	for _, pod := range r.topPods() {
		collect(&pod, out)
	}
	for _, use := range c.server.namespaces.all() {
		collect(&use, out)
	}
	for _, app := range r.Sources.worstPods() {
		collect(&app, out)
	}
}

// collect sends the metrics of the struct that a pointer points to.
func collect(pointer any, out chan<- prometheus.Metric) {
	owner, declared := declaredBy(pointer)
	declared.collect(owner, out)
}

func (s *schema) collect(owner reflect.Value, out chan<- prometheus.Metric) {
	for _, f := range s.figures {
		value, measured := f.in(owner)
		if f.metric == "" || !measured {
			continue
		}
		labels := prometheus.Labels{}
		for _, l := range f.labels {
			labels[l.name] = l.in(owner)
		}
		kind := prometheus.GaugeValue
		if strings.HasSuffix(f.metric, "_total") {
			kind = prometheus.CounterValue
		}
		description := prometheus.NewDesc(f.metric, f.family, nil, labels)
		out <- prometheus.MustNewConstMetric(description, kind, number(value)/cmp.Or(f.unit.perMetric, 1))
	}
	for _, l := range s.lists {
		for _, item := range owner.FieldByIndex(l.index).Seq2() {
			l.item.collect(item, out)
		}
	}
}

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

func (p Pod) starved() bool { return p.Starved }

func (c *CPU) topPods() []topPod {
	if !c.PodMetrics {
		return nil
	}
	pods := slices.SortedStableFunc(slices.Values(c.Pods), func(a, b Pod) int { return cmp.Compare(b.Use, a.Use) })
	return slices.Concat(firstPods(pods, "throttled", Pod.throttled), firstPods(pods, "starved", Pod.starved))
}

// firstPods names each pod once: it can overlap with its successor of the same name.
func firstPods(pods []Pod, condition string, holds func(Pod) bool) (top []topPod) {
	for _, pod := range pods {
		isNamesake := func(t topPod) bool { return t.Namespace == pod.Namespace && t.Name == pod.Name }
		if len(top) < mostNamed && holds(pod) && !slices.ContainsFunc(top, isNamesake) {
			top = append(top, topPod{condition, pod.Namespace, pod.Name, pod.Use})
		}
	}
	return top
}
