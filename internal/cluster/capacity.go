package cluster

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// capacityEvery is a step of the dashboards' graphs. The figures are of ten minutes, and move slowly.
const capacityEvery = 10 * time.Second

// capacity returns nil while the node's load is unknown.
func (o *offers) capacity(node *corev1.Node, pods []podtracker.Pod) *stats.Capacity {
	if len(o.cpu.window) == 0 {
		return nil
	}
	allocatable := node.Status.Allocatable
	c := &stats.Capacity{
		CPU:            units.Millicores(allocatable.Cpu().MilliValue()),
		UsedCPU:        o.cpu.window.meanUse(),
		ReclaimableCPU: cpuRoom(o.cpu.window),

		Memory:            units.Bytes(allocatable.Memory().Value()),
		UsedMemory:        o.memory.window.meanUse(),
		ReclaimableMemory: min(memoryRoom(o.memory.window), o.reclaimableMemory),
		MemoryMeasured:    len(o.memory.window) > 0,
	}
	for i := range pods {
		c.RequestedCPU += pods[i].Request
		c.RequestedMemory += pods[i].MemoryRequest
	}
	return c
}
