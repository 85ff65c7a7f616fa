package e2e

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/resource/memory/memstats"
	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/bench/memory"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

const batchMemory corev1.ResourceName = "gleaner.dev/batch-memory"

// limitPods gives pods 3 GiB, or 2 in the guest, which has only 4. That lasts beyond the scenario.
func limitPods(r *rig.Rig) units.Bytes {
	r.Helper()
	if r.Kind == node.Virtual {
		return r.KeepPodsLimited(2 * units.GiB)
	}
	return r.KeepPodsLimited(3 * units.GiB)
}

// hang stops a daemon's process until resume is called, or the test ends.
func hang(r *rig.Rig, name node.ServiceName) (resume func()) {
	r.Helper()
	resume = func() { r.Must(r.Service(name).Signal(r.Ctx, syscall.SIGCONT)) }
	r.Cleanup(resume)
	r.Must(r.Service(name).Signal(r.Ctx, syscall.SIGSTOP))
	return resume
}

func awaitEnd(r *rig.Rig, p *rig.Pod) (end *corev1.ContainerStateTerminated) {
	r.Helper()
	r.Eventually(p.Name+" has ended", func() error {
		end = p.Object().Status.ContainerStatuses[0].State.Terminated
		return rig.Want(end != nil, "it has not")
	})
	return end
}

func deadOf(s *memory.Stage) []*rig.Holder { return slices.DeleteFunc(slices.Clone(s.BE), s.Alive) }

func expectSurvival(r *rig.Rig, trial memory.Trial, target units.Bytes) {
	r.Helper()
	r.Logf("%+v", trial)
	expect(r, trial.Survived, "the service died: %+v", trial)
	expect(r, trial.Lost > 0 && trial.Lost <= trial.Needed+target+trial.Pod,
		"with a target of %v, BE work lost too much: %+v", target, trial)
}

var flatOut = memory.Case{Pods: 8}

func serviceDiesUnprotected(r *rig.Rig) {
	stage := memory.NewStage(r, limitPods(r))
	agent := r.Acting(rig.Launch{Config: "memory: {protect: false}"})
	stage.Fill(flatOut)
	trial := stage.Grow(0)
	reason := awaitEnd(r, stage.Service.Pod).Reason
	// The kubelet may happen to look just then, and evict a pod.
	expect(r, !trial.Survived && (reason == "OOMKilled" || stage.Service.Object().Status.Reason == "Evicted") &&
		len(deadOf(stage)) <= 1, "without protection the service ended as %q: %+v", reason, trial)
	expect(r, agent.Status().Memory == nil, "a part that is off reports %+v", agent.Status().Memory)
}

// serviceOutgrowsTheNode survives, even while the API server hangs.
func serviceOutgrowsTheNode(r *rig.Rig) {
	stage := memory.NewStage(r, limitPods(r))
	r.Cleanup(r.Undeploy)
	agent := r.Deploy()
	stage.Fill(flatOut)
	target := agent.Status().Memory.Use.Target
	r.Eventually("the node is open", beEnabledIs(r, "true"))

	// Only v1 needs the runtime.
	resume := []func(){hang(r, node.APIServer)}
	if r.V2 {
		resume = append(resume, hang(r, node.Containerd))
	}
	trial := stage.Grow(time.Second)
	for _, f := range resume {
		f()
	}
	expectSurvival(r, trial, target)

	dead := deadOf(stage)
	for _, h := range dead {
		message := awaitEvent(r, h.Name, "KilledForMemory").Message
		expect(r, regexp.MustCompile(`held \d{3}Mi, .* headroom was -?\d+Mi, against a minimum of `+target.String()).
			MatchString(message), "the Event says %q", message)
		end := awaitEnd(r, h.Pod)
		// On v1 the earlier OOM of kubepods has marked every container.
		expect(r, end.ExitCode == 137 && (end.Reason != "OOMKilled" || !r.V2), "%s ended with %v", h.Name, end)
	}
	r.Eventually("the node is closed", beEnabledIs(r, "false"))
	status := squeezed(r.Kube("-n", rig.AgentNamespace, "exec", agent.Pod.Name, "--", "gleaner", "status"))
	expect(r, strings.Contains(status, "Mi, minimum "+target.String()) &&
		strings.Contains(status, "Killed: default/batch-"), "the status is %s", status)
	kills := float64(len(dead))
	expect(r, agent.Metrics().Of("memory_kills_total") == kills,
		"%v pods are dead, and the agent counts %v", kills, agent.Metrics().Of("memory_kills_total"))
	r.Eventually("InfluxDB has the kills, and each class's use", func() error {
		rows := query(r, `SELECT kills, hp_working_set_bytes AS hp, `+
			`be_working_set_bytes AS be FROM memory WHERE hostname = '`+r.Name+`' ORDER BY time DESC LIMIT 1`)
		near := func(column string, want units.Bytes) bool {
			return (units.Bytes(number(r, rows[0], column)) - want).Abs() < 80*units.MiB
		}
		return rig.Want(len(rows) == 1 && number(r, rows[0], "kills") == kills && near("hp", stage.Growth()+32*units.MiB) &&
			near("be", trial.Pod*units.Bytes(len(stage.BE)-len(dead))), "it has %v", rows)
	})
}

// everyGrowth takes a few of the benchmark's cases, with the API server and the runtime at work.
func everyGrowth(r *rig.Rig) {
	stage := memory.NewStage(r, limitPods(r))
	agent := r.Deploy()
	cases := []memory.Case{
		{Pods: 1}, {Pods: 1, Rate: 50 * units.MiB, Busy: true}, {Pods: 20, Rate: 400 * units.MiB}, {Pods: 20, Busy: true},
	}
	for _, c := range cases {
		// With no requests, a BE pod beside the busy service has next to no CPU to die with.
		stage.Shape = func(s rig.Spec) { s.Main().Resources = corev1.ResourceRequirements{} }
		stage.Fill(c)
		expectSurvival(r, stage.Grow(2*time.Second), agent.Status().Memory.Use.Target)
	}
	stage.Clear()
}

// wholeMachine runs in the guest, whose kubelet reserves nothing: there the machine runs out before kubepods does.
func wholeMachine(r *rig.Rig) {
	agent := r.Deploy()
	use := agent.Status().Memory.Use
	r.Must(rig.Want(use.Headroom < use.Allocatable-use.HPWorkingSet-64*units.MiB,
		"the machine is not what limits %+v", use))
	stage := memory.NewStage(r, use.Headroom*9/10)
	stage.Fill(memory.Case{Pods: 4})
	expect(r, len(deadOf(stage)) == 0, "a BE pod died while there was room")
	trial := stage.Grow(2 * time.Second)
	expect(r, trial.Survived && trial.Lost > 0 && len(deadOf(stage)) <= 2, "%+v", trial)
}

func nothingIsShort(r *rig.Rig) {
	stage := memory.NewStage(r, limitPods(r))
	stage.Shape = func(s rig.Spec) { s.OnDisk() }
	agent := r.Acting(rig.Launch{})
	for _, calm := range stage.Calms(4 * time.Second) {
		r.Logf("%+v", calm)
		expect(r, calm.Lost == 0 && (calm.Used > 90 || !strings.Contains(calm.Name, "cold")), "%+v", calm)
	}
	expect(r, agent.Status().Memory.Kills == 0, "the agent killed: %+v", agent.Status().Memory.LastKills)
	noErrorsLogged(r, agent)
}

func awaitMemory(r *rig.Rig, agent *rig.Agent, what string, ok func(*memstats.Figures) bool) {
	r.Helper()
	r.Eventually(what, func() error {
		m := agent.Status().Memory
		return rig.Want(m != nil && m.Use != nil && ok(m),
			"the agent reports %+v and %+v", m, cmp.Or(m, &memstats.Figures{}).Use)
	})
}

func batchMemoryOffer(r *rig.Rig) {
	allocatable := limitPods(r)
	request := allocatable / 4 / units.MiB * units.MiB
	offers := func(least, most units.Bytes) func() error {
		return nodeMeets(r, func(n *corev1.Node) error {
			capacity, offered := n.Status.Capacity[batchMemory], n.Status.Allocatable[batchMemory]
			return rig.Want(capacity.Equal(offered) && offered.CmpInt64(int64(least)) >= 0 &&
				offered.CmpInt64(int64(most)) <= 0, "it offers %v", &offered)
		})
	}
	asking := func() *rig.Pod {
		return r.Create(rig.NewPod("asking").BE().With(func(s rig.Spec) {
			s.Main().Resources.Limits = corev1.ResourceList{batchMemory: rig.Quantity(request)}
		}))
	}
	waits := func(p *rig.Pod) func() error {
		return func() error {
			status := fmt.Sprint(&p.Object().Status)
			return rig.Want(strings.Contains(status, "Insufficient "+string(batchMemory)), "its status is %s", status)
		}
	}
	first := asking()
	r.Eventually("a pod waits while no node has batch memory", waits(first))
	agent := r.Acting(rig.Launch{Config: "cluster: {batchMemory: true}"})
	r.Eventually("the node offers all but its headroom", offers(allocatable.Share(84), allocatable.Share(88)))
	r.Eventually("the pod is placed", first.Running)

	r.StartHolders(rig.Holding("service", allocatable*3/4))
	r.Within(2*time.Minute, "the offer is withdrawn", nodeLacks(r, batchMemory))
	r.Eventually("the next pod waits", waits(asking()))
	agent.Stop(syscall.SIGTERM)
	r.Must(nodeIsUnmarked(r)())
}
