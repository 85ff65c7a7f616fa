package e2e

import (
	"cmp"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/cpu"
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
	r.Eventually("the sleeper's request is left out", cgroupIs(r, burstable, func(g rig.Cgroup) bool { return g.Weight <= r.WeightOf(request/3) }))
	hog.Await("has the usual period", func(s rig.State) bool { return s.Main().Period == cpu.DefaultPeriod })

	neighbour.Signal("CONT")
	r.Eventually("the woken pod counts in full", cgroupIs(r, burstable, func(g rig.Cgroup) bool { return g.Weight >= r.WeightOf(request) }))
	// Metrics trail the tick's writes, and on a crowded node the guard can lapse for a tick.
	r.Eventually("the target is lower and the period short, but not on record", func() error {
		target := agent.Metrics().Of("target_ratio")
		return cmp.Or(rig.Want(target < 0.9, "the target is %v", target), hog.Check(func(s rig.State) bool {
			return s.Main().Period == cpu.DefaultPeriod/10 && s.Main().Stored.Period == cpu.DefaultPeriod
		}))
	})

	hog.Label("")
	hog.AwaitSame(own)
	r.Eventually("the kubelet's weight is back", func() error { return r.BurstableWeighs(true) })
	expect(r, len(writes()) == 0, "HP pods were written: %v", writes())
	noErrorsLogged(r, agent)
}
