package e2e

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/rig"
)

func mixedNode(r *rig.Rig) {
	agent := r.Deploy()
	request := r.Size() / 4
	pods := r.StartAll(
		rig.NewPod("service", "spin", "-threads", strconv.Itoa(r.CPUs)).Guaranteed(request),
		rig.NewPod("neighbour", "spin", "-threads", strconv.Itoa(r.CPUs)).CPU(request, request),
	)
	service, neighbour := pods[0], pods[1]
	neighbour.Signal("STOP")
	r.Cleanup(func() { neighbour.Signal("CONT") })
	writes := r.WatchWrites(service.Dir, neighbour.Dir)
	hog, own := heldPod(r, rig.NewPod("hog", "spin").CPU(request, 0))

	// The agent's own pod is Burstable too, and may be awake or not.
	burstable := r.QoSDir(corev1.PodQOSBurstable)
	r.Eventually("the sleeper's request is left out",
		cgroupIs(r, burstable, func(g rig.Cgroup) bool { return g.Weight <= r.WeightOf(request/3) }))

	neighbour.Signal("CONT")
	r.Eventually("the woken pod counts in full",
		cgroupIs(r, burstable, func(g rig.Cgroup) bool { return g.Weight >= r.WeightOf(request) }))
	agent.Ticks(2)
	target := agent.Metrics().Of("target_ratio")
	expect(r, target > 0.9 && hog.State().Main().Period == units.DefaultPeriod,
		"batch work pays for an awake neighbour: the target is %v, and it has %v", target, hog.State())

	hog.Label("")
	hog.AwaitSame(own)
	r.Eventually("the kubelet's weight is back", func() error { return r.BurstableWeighs(true) })
	expect(r, len(writes()) == 0, "HP pods were written: %v", writes())
	noErrorsLogged(r, agent)
}
