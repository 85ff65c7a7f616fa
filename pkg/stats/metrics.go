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

var (
	ownFigures       = declared[ownState]()
	recordFigures    = declared[Record]()
	topPodFigures    = declared[topPod]()
	usageFigures     = declared[Usage]()
	namespaceFigures = declared[NamespaceUse]()
	appFigures       = declared[App]()
	diskFigures      = declared[DiskDevice]()
)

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
	if ownFigures.collect(&own, out); r == nil {
		return
	}
	recordFigures.collect(r, out)
	for i := 0; r.Disk != nil && i < len(r.Disk.Devices); i++ {
		diskFigures.collect(&r.Disk.Devices[i], out)
	}
	for _, pod := range r.topPods() {
		topPodFigures.collect(&pod, out)
	}
	for _, use := range c.server.namespaces.all() {
		namespaceFigures.collect(&use, out)
	}
	for _, app := range r.Sources.worstPods() {
		appFigures.collect(&app, out)
	}
}

func (all figures[T]) collect(of *T, out chan<- prometheus.Metric) {
	owner := reflect.ValueOf(of).Elem()
	for _, f := range all {
		value, measured := f.in(owner)
		if f.metric == "" || !measured {
			continue
		}
		labels, kind := prometheus.Labels{}, prometheus.GaugeValue
		for _, l := range f.labels {
			if labels[l.name] = l.value; l.index != nil {
				labels[l.name] = owner.FieldByIndex(l.index).String()
			}
		}
		if strings.HasSuffix(f.metric, "_total") {
			kind = prometheus.CounterValue
		}
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(f.metric, f.family, nil, labels), kind, number(value)/cmp.Or(f.unit.perMetric, 1))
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
