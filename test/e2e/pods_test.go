package e2e

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

func podsThatNeedCare(r *rig.Rig) {
	agent := r.Deploy()
	r.Kube("patch", "node", r.Name, "--subresource=status", "-p",
		`{"status":{"capacity":{"example.com/gpu":"1"},"allocatable":{"example.com/gpu":"1"}}}`)
	_, err := r.Client.NodeV1().RuntimeClasses().Create(r.Ctx,
		&nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: "sandbox"}, Handler: node.SandboxedHandler},
		metav1.CreateOptions{})
	r.Must(err)
	pods := r.StartAll(
		rig.NewPod("gpu").CPU(100, 0).With(func(s rig.Spec) {
			s.Main().Resources.Limits["example.com/gpu"] = resource.MustParse("1")
		}),
		rig.NewPod("sandboxed").With(func(s rig.Spec) { s.Spec.RuntimeClassName = new("sandbox") }),
		rig.NewPod("privileged").With(func(s rig.Spec) {
			s.Main().SecurityContext = &corev1.SecurityContext{Privileged: new(true)}
		}),
		rig.NewPod("plain"),
	)
	gpu, sandboxed, privileged, plain := pods[0], pods[1], pods[2], pods[3]
	own := labelAll(pods)

	for _, p := range []*rig.Pod{gpu, sandboxed} {
		p.Await("is held back by direct writes", func(s rig.State) bool { return s.Idle && s.Main().Limit() > 0 })
	}
	plain.AwaitHeld()
	agent.AwaitPod(privileged, "can escape", func(pod stats.Pod) bool { return pod.Held && pod.Idle && pod.CanEscape })

	unlabelAll(pods, own)
	r.Eventually("the ledger is empty", r.LedgerIsEmpty)
	expect(r, runtimeUpdates(r, own[0].Main().ID) == 0, "the runtime updated a container with a device")
	expect(r, runtimeUpdates(r, own[3].Main().ID) > 0, "containerd's log shows no update at all, so it proves nothing")
}

// workOutsideItsContainer moves a container's work to the pod's other cgroup, where a sandboxed runtime runs it.
func workOutsideItsContainer(r *rig.Rig) {
	agent := r.Acting(rig.Launch{Config: rig.NoDelay})
	p, own := heldPod(r, rig.NewPod("sandboxed", "spin", "-threads", "1"))
	r.Sh(`for tree in cpu cpuacct; do
		from=$(echo "$1" | sed "s|/cpu/|/$tree/|")
		for to in "${from%/*}"/*/; do [ "$to" = "$from/" ] || cat "$from/cgroup.procs" >"$to/cgroup.procs"; done
	done`, own.Main().Dir)
	agent.AwaitPod(p, "is in the idle class, and reported", func(pod stats.Pod) bool {
		return pod.Idle && strings.Contains(pod.NotEnforced, "no quota holds them")
	})
}

func jvm(r *rig.Rig) {
	image, err := r.LoadJava(r.Ctx)
	r.Must(err)
	r.Deploy().Ticks(2)
	p := r.Start(rig.NewPod("java").BE().With(func(s rig.Spec) { s.Main().Image = image }))
	p.AwaitHeld()
	r.Eventually("the JVM has counted its CPUs", func() error {
		return rig.Want(strings.Contains(p.Log(), "cpus="), "it said %q", p.Log())
	})
	expect(r, strings.Contains(p.Log(), fmt.Sprintf("cpus=%d\n", r.CPUs)),
		"the JVM said %q on a node of %d CPUs", p.Log(), r.CPUs)
}

func saturation(r *rig.Rig) {
	agent := r.Deploy()
	// Guaranteed pods outweigh all of burstable and besteffort, and these two fill every CPU between them.
	guaranteed := rig.NewPod("guaranteed", "spin").Guaranteed(r.Size() * 6 / 10)
	r.StartAll(guaranteed, rig.NewPod("burstable", "spin").CPU(r.Size()*3/10, 0))
	agent.Ticks(2)
	before := agent.Metrics()

	const grace = 30
	probed := func(name string) rig.Spec {
		return rig.NewPod(name, "spin", "-shutdown-cpu", "500ms").BE().With(func(s rig.Spec) {
			probe := &corev1.Probe{
				ProbeHandler:   corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"true"}}},
				TimeoutSeconds: 5, PeriodSeconds: 10,
			}
			s.Main().ReadinessProbe, s.Main().LivenessProbe, s.Spec.TerminationGracePeriodSeconds = probe, probe,
				new(int64(grace))
			s.Finalizers = []string{"gleaner.dev/test"} // It keeps the exit code readable.
		})
	}
	pods := []*rig.Pod{r.Create(probed("besteffort")), r.Create(probed("burstable").CPU(50, 0))}
	for _, p := range pods {
		r.Cleanup(func() { r.Kube("patch", "pod", p.Name, "-p", `{"metadata":{"finalizers":null}}`) })
	}
	for _, p := range pods {
		r.Within(2*time.Minute, p.Name+" starts and passes its probe", func() error {
			ready, reason := p.Condition(corev1.PodReady)
			return rig.Want(ready, "%s", reason)
		})
	}
	r.Eventually("starvation is reported", func() error {
		return rig.Want(agent.Metrics().Of(`be_pods{condition="starved"}`) > 0, "no pod is called starved")
	})
	agent.Ticks(40)

	for _, p := range pods {
		p.Delete()
	}
	for _, p := range pods {
		r.Within(2*grace*time.Second, p.Name+" has ended", func() error {
			return rig.Want(p.Object().Status.ContainerStatuses[0].State.Terminated != nil, "it still runs")
		})
		status := p.Object().Status.ContainerStatuses[0]
		expect(r, status.State.Terminated.ExitCode == 0 && status.RestartCount == 0, "%s was killed: %v", p.Name, &status)
	}
	after := agent.Metrics()
	late, ticks := after.Of("late_ticks_total")-before.Of("late_ticks_total"),
		after.Of("ticks_total")-before.Of("ticks_total")
	r.Logf("%v of %v ticks were late", late, ticks)
	expect(r, late == 0, "%v ticks were late", late)
}
