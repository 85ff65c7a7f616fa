package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/test/rig"
	"gleaner.dev/gleaner/test/workload/report"
)

// silentService misses its target by far, and then its page hangs.
func silentService(r *rig.Rig) {
	service := r.Serve(r.QoSPod("shop", rig.SLO{Target: tooTight, Base: serviceTime}))
	busy, args := playLoad(r) // On a full node, relief would raise the quota.
	busy.Store(10)
	agent := r.Acting(rig.Launch{Args: args, Config: "{slo: {namespaces: [default]}, cpu: {admissionDelay: 10m}}"})
	awaitFeedback(r, agent, "BE work is disabled", func(f stats.Feedback) bool { return f.Band == stats.Disabled })
	service.Fault(report.Hang)

	// Only a container that has no delay gets a quota within the test.
	job := r.Start(rig.NewPod("job").BE())
	job.AwaitHeld()
	main := job.State().Main()
	expect(r, main.Stored.Limit() == 10, "the container was admitted with %v", main.Stored)
	stop := r.Throughout("BE work stays disabled", cgroupIs(r, main.Dir, atMost(10)))
	awaitFeedback(r, agent, "the signal is gone", func(f stats.Feedback) bool { return f.Band == "" })
	agent.Ticks(5)
	r.Must(beEnabledIs(r, "false")())
	stop()

	service.Watch(false)
	r.Eventually("the verdict goes with its application", cgroupIs(r, main.Dir, above(10)))
	noErrorsLogged(r, agent)
}

// oddSettings has the shortest period and the longest interval.
func oddSettings(r *rig.Rig) {
	agent := r.Spawned(rig.Launch{Config: "{mode: suppress, cpu: {period: 1ms, interval: 1m}}"})
	awaitLog(r, agent, "acting on the node")
	// Its shutdown never ends, so it stays for its grace period.
	job, _ := heldPod(r, rig.NewPod("job", "spin", "-threads", "1", "-shutdown-cpu", "1h"))
	main := job.State().Main()
	expect(r, main.Limit() == r.Minimum() && main.Stored.Limit() == r.Minimum(),
		"the container has %v, and %v on record", main.Bandwidth, main.Stored)
	job.Delete()
	r.Within(4*time.Second, "the terminating pod has relief",
		cgroupIs(r, job.Dir, func(g rig.Cgroup) bool { return !g.Idle }))
	noErrorsLogged(r, agent)
}

func unreachableTarget(r *rig.Rig) {
	busy, args := playLoad(r)
	busy.Store(10)
	job := r.Start(rig.NewPod("job").BE())
	// It is slow enough for other work on the machine to change its latency little.
	r.Serve(r.QoSPod("shop", rig.SLO{Target: tooTight, Base: 600 * time.Millisecond}, "-rate", "700"))
	agent := r.Acting(rig.Launch{
		Args: args, Config: "{slo: {namespaces: [default]}, eviction: {namespaces: [default], afterViolation: 5s}}",
	})
	defer r.Throughout("nothing is evicted", areLeftAlone(job))()
	r.Eventually("the node is closed", beEnabledIs(r, "false"))
	awaitEvent(r, r.Name, "BENotTheCause")
	r.Within(2*time.Minute, "the CPU is back", cgroupIs(r, job.State().Main().Dir, above(r.Size()/2)))
	r.Within(2*time.Minute, "the node is open", beEnabledIs(r, "true"))
	f := agent.Status().Feedback
	expect(r, f.Violated() && f.NotTheCause, "feedback is %+v", f)
	noErrorsLogged(r, agent)
}

// lateJVM starts a second JVM in an idle CI runner, beside other BE work that takes half of the node.
func lateJVM(r *rig.Rig) {
	image, err := r.LoadJava(r.Ctx)
	r.Must(err)
	agent := r.Acting(rig.Launch{})
	pods := r.StartAll(
		rig.NewPod("runner").BE().With(func(s rig.Spec) { s.Main().Image = image }), rig.NewPod("idle").BE(),
		rig.NewPod("busy", "spin", "-threads", strconv.Itoa(r.CPUs/2)).BE(),
	)
	for _, p := range pods {
		p.AwaitHeld()
	}
	agent.Ticks(8)
	said := r.Kube("exec", pods[0].Name, "--", "java", "-Xlog:gc,gc+init", "--version")
	expect(r, strings.Contains(said, "Using G1") && strings.Contains(said, fmt.Sprintf(" %d available", r.CPUs)),
		"on a node of %d CPUs the JVM said:\n%s", r.CPUs, said)
	r.Must(cgroupIs(r, pods[0].State().Main().Dir, atMost(r.Size()))())
}

// probedSleepers have nothing to do but their probes, with the default settings, while a service fills the node.
func probedSleepers(r *rig.Rig) {
	agent := r.Acting(rig.Launch{Config: "eviction: {namespaces: [default], afterStarvation: 15s}"})
	probe := &corev1.Probe{ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"true"}}}}
	var specs []rig.Spec
	for range 3 {
		specs = append(specs,
			rig.NewPod("probed").BE().With(func(s rig.Spec) { s.Main().LivenessProbe, s.Main().ReadinessProbe = probe, probe }))
	}
	pods := r.StartAll(specs...)
	for _, p := range pods {
		p.AwaitHeld()
	}
	r.Start(rig.NewPod("load", "spin", "-threads", strconv.Itoa(4*r.CPUs)).CPU(r.Size()*8/10, 0))
	r.Eventually("a pod has relief", cgroupIs(r, pods[0].Dir, func(g rig.Cgroup) bool { return !g.Idle }))
	agent.Ticks(45)

	r.Must(areLeftAlone(pods...)())
	for _, p := range pods {
		status := p.Object().Status.ContainerStatuses[0]
		expect(r, status.Ready && status.RestartCount == 0, "%s has failed its probes: %v", p.Name, &status)
	}
	killed := r.Kube("get", "events", "--field-selector=reason=Killing", "-o", "jsonpath={.items[*].message}")
	expect(r, !strings.Contains(killed, "liveness"), "the kubelet says: %s", killed)
	if !r.V2 {
		for _, e := range agentEvents(r) {
			expect(r, e.Reason != "Starved" || !strings.HasPrefix(e.InvolvedObject.Name, "probed-"),
				"a guess became an Event on %s", e.InvolvedObject.Name)
		}
	}
}
