package e2e

import (
	"fmt"
	"syscall"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/rig"
)

// awaitResized waits until the kubelet has applied a resize.
func awaitResized(r *rig.Rig, p *rig.Pod, limit units.Millicores) {
	r.Helper()
	r.Eventually("the resize completes", func() error {
		inProgress, reason := p.Condition(corev1.PodResizeInProgress)
		group, err := r.CgroupAt(p.Dir)
		return rig.Want(err == nil && !inProgress && group.Limit() == limit,
			"in progress: %t %s; %v %v", inProgress, reason, group, err)
	})
}

func resize(r *rig.Rig) {
	agent := r.Deploy()
	// The twin is resized alike and never held: it shows what the kubelet sets.
	pods := r.StartAll(limited(r, "resized").BE(), rig.NewPod("twin").CPU(100, 3*r.Minimum()))
	p, twin := pods[0], pods[1]
	p.AwaitHeld()
	for _, to := range []struct{ request, limit units.Millicores }{{200, 5 * r.Minimum()}, {150, 2 * r.Minimum()}} {
		for _, each := range pods {
			each.Resize(to.request, to.limit)
		}
		awaitResized(r, p, to.limit)
		p.Await("is held back again, at its new limit", func(s rig.State) bool {
			return r.HasLowestPriority(s.Cgroup) && r.Admitted(s) && s.Main().Limit() == to.limit
		})
	}
	awaitResized(r, twin, 2*r.Minimum())
	p.Label("")
	p.AwaitSame(twin.State())
	noErrorsLogged(r, agent)
}

// holdsSteady has an agent hold some pods, and checks that it writes nothing once they have settled,
// that nothing is refused, and that they get their own values back.
func holdsSteady(r *rig.Rig, config string, pods []*rig.Pod) {
	r.Helper()
	own := labelAll(pods)
	// Suppress mode keeps the plan from following the machine's load.
	for _, mode := range []string{"suppress", "enforce"} {
		agent := r.Acting(rig.Launch{Config: config, Args: []string{"--mode", mode}})
		for _, p := range pods {
			agent.AwaitPod(p, "is admitted", func(pod stats.Pod) bool {
				return pod.Idle && len(pod.Containers) > 0 && pod.Containers[0].Quota > 0
			})
		}
		agent.Ticks(4)
		before := agent.Metrics()
		agent.Ticks(4)
		after := agent.Metrics()
		writes := func(m rig.Metrics) float64 {
			return m.Of("cgroup_writes_total") - m.Of("weight_corrections_total") + m.Of("runtime_calls_total")
		}
		expect(r, mode == "enforce" || writes(after) == writes(before),
			"%v writes and calls at rest", writes(after)-writes(before))
		expect(r, after.Of("drift_repairs_total")+after.Of("runtime_errors_total") == 0,
			"repairs or refusals in %s mode: %v", mode, after)
		for i, p := range pods {
			limit := units.Tightest(own[i].Main().Limit(), own[i].Limit(), r.Size())
			r.Must(cgroupIs(r, own[i].Main().Dir, atMost(limit))())
			r.Must(cgroupIs(r, p.Dir, isIdle)())
		}
		noErrorsLogged(r, agent)
		expect(r, agent.Stop(syscall.SIGTERM) == 0, "the release failed:\n%s", agent.Log())
		for i, p := range pods {
			r.Must(p.Check(rig.Same(own[i])))
		}
	}
}

func oddLimits(r *rig.Rig) {
	pods := r.StartAll(
		rig.NewPod("burst", "spin", "-threads", "1").CPU(10, 600), rig.NewPod("huge").CPU(10, 4096),
		rig.NewPod("odd").CPU(10, 55),
		rig.NewPod("pod-level").With(func(s rig.Spec) {
			s.Spec.Resources = &corev1.ResourceRequirements{Requests: rig.CPUList(10), Limits: rig.CPUList(250)}
		}),
		rig.NewPod("tiny").CPU(5, 5),
	)
	r.Must(r.WriteFile(r.Ctx, pods[0].State().Main().Dir+"/"+r.Pick("cpu.cfs_burst_us", "cpu.max.burst"), []byte("40000")))
	holdsSteady(r, "cpu: {admissionDelay: 0s, period: 20ms}", pods)
}

func customPeriod(r *rig.Rig) {
	reconfigureKubelet(r, "cpuCFSQuotaPeriod: 50ms\nfeatureGates: {CustomCPUCFSQuotaPeriod: true}")
	pods := r.StartAll(limited(r, "busy"), rig.NewPod("unlimited"))
	expect(r, pods[0].State().Main().Period == 50_000, "the kubelet's period is not in use: %v", pods[0].State())
	holdsSteady(r, rig.NoDelay, pods)
}

func kubeletWithoutQuotas(r *rig.Rig) {
	reconfigureKubelet(r, "cpuCFSQuota: false")
	r.Acting(rig.Launch{Config: rig.NoDelay})
	p, own := heldPod(r, limited(r, "limited"))
	expect(r, own.Main().Limit() == 0, "the kubelet set a quota: %v", own)
	awaitLimit(r, p)
	p.Label("")
	p.AwaitSame(own)
}

func exclusiveCPUs(r *rig.Rig) {
	reconfigureKubelet(r, "cpuManagerPolicy: static\ncpuManagerReconcilePeriod: 1s\nreservedSystemCPUs: \"0\"")
	agent := r.Acting(rig.Launch{Config: rig.NoDelay})
	hog := r.Start(rig.NewPod("hog", "spin").BE())
	hog.AwaitHeld()
	owner := r.Start(rig.NewPod("owner").Guaranteed(units.Core))
	own := owner.State()
	awaitPool(r, agent, r.Size()-units.Core)
	awaitGrowth(r, hog)
	agent.Ticks(2)
	r.Must(hog.Check(func(s rig.State) bool { return s.Main().Limit() <= r.Size()-units.Core }))

	owner.Label("BE")
	agent.AwaitPod(owner, "has exclusive CPUs", func(pod stats.Pod) bool {
		return pod.Held && len(pod.Containers) == 1 && pod.Containers[0].Exclusive
	})
	agent.Ticks(2)
	r.Must(owner.Check(func(s rig.State) bool {
		return fmt.Sprint(s.Containers) == fmt.Sprint(own.Containers) && s.Main().Stored == own.Main().Stored
	}))
	awaitPool(r, agent, r.Size()-units.Core)
}

// isolatedCPUs shows the agent the file that a kernel booted with isolcpus=1 would have.
func isolatedCPUs(r *rig.Rig) {
	agent := r.Acting(rig.Launch{
		Mounts: "echo 1 >/run/isolated; mount --bind /run/isolated /sys/devices/system/cpu/isolated",
	})
	awaitPool(r, agent, r.Size()-units.Core)
}

func awaitPool(r *rig.Rig, agent *rig.Agent, want units.Millicores) {
	r.Helper()
	r.Eventually("the shared CPUs are "+want.String(), func() error {
		status := agent.Status()
		return rig.Want(status.Pool == want && status.Budget <= want,
			"the pool is %v and the budget %v", status.Pool, status.Budget)
	})
}
