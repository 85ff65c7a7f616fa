package sim

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"gleaner.dev/gleaner/internal/cluster"
	"gleaner.dev/gleaner/internal/resource/cpu/cpustats"
	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
)

// clusterPart carries out what the planner decides, on an API server that grants everything at once.
type clusterPart struct {
	settings cluster.Settings
	planner  *cluster.Planner
	node     corev1.Node
	reported time.Duration
	// objects is nil from a change to the pods until the next report.
	objects []podtracker.Pod
}

func newClusterPart(o Options) clusterPart {
	c := clusterPart{settings: cluster.DefaultSettings(), planner: cluster.NewPlanner()}
	c.settings.BatchCPU, c.settings.BatchMemory = o.Offers, o.Offers
	if o.has(Evictions) {
		c.settings.Eviction.Namespaces = []string{grantedNamespace}
	}
	offers := corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(int64(o.Size.Pods), resource.DecimalSI)}
	c.node.Status = corev1.NodeStatus{Capacity: offers, Allocatable: offers}
	return c
}

// report runs the parts for CPU and disk, and hands the tick's record to the planner.
func (n *Node) report() {
	c := &n.cluster
	record := &stats.Record{Time: n.clock(), Mode: string(controller.Enforce), Interval: coarseTick}
	record.Add(n.reportMemory().Report(false))
	record.Add(cpustats.Report(&stats.CPUFigures{CPU: n.tickCPU()}, false))
	n.tickDisk()
	c.reported = n.now
	if c.objects == nil {
		c.objects = make([]podtracker.Pod, len(n.pods))
		for i, p := range n.pods {
			c.objects[i] = p.object
		}
	}
	objects := c.objects
	c.planner.Take(record, c.settings, &c.node, objects)
	for _, v := range c.planner.Evictions(c.settings.Eviction, objects) {
		p := n.pods[slices.IndexFunc(n.pods, func(p *Pod) bool { return p.object.UID == v.Pod.UID })]
		if v.ForShortfall() {
			n.judgeEnd(p, "the agent evicted", true)
		}
		n.Outcome.Evictions++
		n.terminate(p, p.Grace)
		if n.has(Ceilings) {
			c.planner.Evicted(c.settings.Eviction, v)
		}
	}
	for name, amount := range c.planner.Offers(&c.node) {
		delete(c.node.Status.Capacity, name)
		if amount != nil {
			c.node.Status.Capacity[name] = *amount
		}
	}
}

// disrupt ends a pod that was killed, where eviction is granted.
func (n *Node) disrupt(p *Pod) {
	if p.Evictable && n.has(Evictions) {
		n.terminate(p, time.Second)
	}
	if n.has(Ceilings) {
		n.cluster.planner.Killed(p.object.UID)
	}
}
