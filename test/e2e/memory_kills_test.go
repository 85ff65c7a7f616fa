package e2e

import (
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/internal/resource/memory/memstats"
	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

const (
	evicting      = "eviction: {namespaces: [default]}"
	roomyEvicting = "{" + evicting + ", " + roomyTarget + "}"
)

// hundredths returns a function that gives so many percent of an amount, in whole MiB.
func hundredths(of units.Bytes) func(units.Percent) units.Bytes {
	return func(share units.Percent) units.Bytes { return of.Share(share) / units.MiB * units.MiB }
}

// expectKills waits for the report, and checks who was killed since the agent's start.
func expectKills(r *rig.Rig, agent *rig.Agent, want ...*rig.Holder) {
	r.Helper()
	agent.Ticks(2)
	m := agent.Status().Memory
	same := slices.EqualFunc(m.LastKills, want, func(kill memstats.Kill, h *rig.Holder) bool {
		return kill.Name == h.Name
	})
	expect(r, same && m.Kills == int64(len(want)),
		"%d were to be killed, and the agent killed %d: %+v", len(want), m.Kills, m.LastKills)
}

func expectAlive(r *rig.Rig, pods ...*rig.Holder) {
	r.Helper()
	for _, h := range pods {
		err := h.Answers()
		expect(r, err == nil, "a pod has died: %v", err)
	}
}

// socketsCount stands for every kind of memory that is not a heap.
func socketsCount(r *rig.Rig) {
	share := hundredths(limitPods(r))
	agent := r.Acting(rig.Launch{})
	small := rig.Holding("small", share(3)).BE()
	pods := r.StartHolders(rig.Holding("sockets", 0).BE(), rig.Holding("service", 0).Memory(share(5), 0),
		small, small, small)
	r.Must(pods[0].FillSockets(share(55)))
	r.Must(pods[1].Hold(share(60), share(7)))
	expectKills(r, agent, pods[0])
	expectAlive(r, pods[1:]...)
}

// tmpfsGoesInTime has a pod whose memory outlives its container, and which would restart.
func tmpfsGoesInTime(r *rig.Rig) {
	share := hundredths(limitPods(r))
	agent := r.Acting(rig.Launch{Config: evicting})
	pods := r.StartHolders(
		rig.Holding("tmpfs", 0).BE().InMemory().With(func(s rig.Spec) {
			s.Spec.RestartPolicy = corev1.RestartPolicyOnFailure
		}),
		rig.Holding("service", 0).CPU(500, 500).Memory(share(75), share(75)))
	r.Must(pods[0].Write(rig.TmpfsDir+"/file", share(57)))
	r.Must(pods[1].Hold(share(70), 100*units.MiB))
	expectKills(r, agent, pods[0])
	r.Eventually("the victim is gone", pods[0].Gone)
	expectAlive(r, pods[1])
}

// victimOfABusyRuntime is for v1, where a kill waits for the runtime.
func victimOfABusyRuntime(r *rig.Rig) {
	share := hundredths(limitPods(r))
	agent := r.Acting(rig.Launch{Config: roomyTarget})
	other := rig.Holding("other", share(10)).BE().Memory(share(10), 0)
	pods := r.StartHolders(rig.Holding("victim", share(15)).BE(), rig.Holding("service", share(25)), other, other, other)
	victim := pods[0]
	time.Sleep(5 * time.Second) // Their growth is forgotten.

	// The victim crosses the line at a quarter of the node.
	resume := hang(r, node.Containerd)
	stop := r.Throughout("the victim gets no more room", func() error {
		total := r.MemoryTotal(victim.Dir)
		return rig.Want(total < share(27), "it has %v", total)
	})
	expect(r, victim.Hold(share(40), share(5)) != nil, "the victim grew on")
	time.Sleep(3 * time.Second)
	stop()
	resume()
	awaitEnd(r, victim.Pod)
	expectKills(r, agent, victim)
	expectAlive(r, pods[1:]...)
}

func furthestOverGoesFirst(r *rig.Rig) {
	share := hundredths(limitPods(r))
	agent := r.Acting(rig.Launch{})
	greedy := r.StartHolders(rig.Holding("greedy", share(60)).BE().Memory(64*units.MiB, 0))[0]
	time.Sleep(10 * time.Second) // It has more work to lose for its size.
	pods := r.StartHolders(rig.Holding("modest", share(20)).BE().Memory(share(25), 0), rig.Holding("service", 0))
	r.Must(pods[1].Hold(share(20), share(5)))
	expectKills(r, agent, greedy)
	expectAlive(r, pods...)
	message := awaitEvent(r, greedy.Name, "KilledForMemory").Message
	expect(r, strings.Contains(message, "It had asked for 64Mi. What to do: "), "the Event says %q", message)
}

// jobUsesWhatItReserved runs beside the agent's own pod, as a Job beside a node's daemons does.
func jobUsesWhatItReserved(r *rig.Rig) {
	allocatable := limitPods(r)
	agent := r.Deploy()
	size := (allocatable - 72*units.MiB) / units.MiB * units.MiB
	job := r.StartHolders(rig.Holding("job", 0).BE().Memory(size, size))[0]
	r.Must(job.Hold(size-40*units.MiB, 0))
	time.Sleep(12 * time.Second) // The kubelet looks, and an eviction would be due.
	expectKills(r, agent)
	expectAlive(r, job)

	// A service that may take more than it has is another matter.
	service := r.StartHolders(rig.Holding("service", 0))[0]
	r.Must(service.Hold(allocatable/4, allocatable/10))
	expectKills(r, agent, job)
}

func killIsADisruption(r *rig.Rig) {
	share := hundredths(limitPods(r))
	agent := r.Acting(rig.Launch{Config: roomyEvicting})
	var victims []*rig.Pod
	for range 3 {
		victims = append(victims, exampleJobWith(r, func(job *batchv1.Job, main *corev1.Container) {
			job.Spec.BackoffLimit = new(int32(0))
			// The finalizer keeps the pod, so that what it says of its end can be read.
			job.Spec.Template.Finalizers = []string{"gleaner.dev/test"}
			main.Resources.Limits = nil
			main.Args = []string{"memory", fmt.Sprint("-hold=", int64(share(10)/units.MiB))}
		}))
	}
	r.Cleanup(func() { dropFinalizers(r) })
	for _, p := range victims {
		r.Eventually(p.Name+" runs", p.Running)
		r.HolderOf(p)
	}
	service := r.StartHolders(rig.Holding("service", 0))[0]
	r.Must(service.Hold(share(78), share(30)))
	awaitMemory(r, agent, "all are killed", func(m *memstats.Figures) bool { return m.Kills >= 3 })
	r.Must(service.Hold(0, 0))

	for _, p := range victims {
		job := p.Object().Labels[batchv1.JobNameLabel]
		r.Eventually(job+" goes on", func() error {
			object, err := r.Client.BatchV1().Jobs("default").Get(r.Ctx, job, metav1.GetOptions{})
			r.Must(err)
			r.Must(rig.Want(object.Status.Failed == 0, "the Job has counted the kill: %v", &object.Status))
			return rig.Want(object.Status.Ready != nil && *object.Status.Ready == 1 &&
				p.Object().Status.Phase == corev1.PodFailed, "it has %v", &object.Status)
		})
		disrupted, _ := p.Condition(corev1.DisruptionTarget)
		conditions := fmt.Sprint(p.Object().Status.Conditions)
		expect(r, disrupted && strings.Contains(conditions, "the node was running out of memory"),
			"the pod has %s", conditions)
	}
	expect(r, agent.Status().Cluster.Evictions == 0, "the kills count as evictions too")
}

// dropFinalizers lets the pods go that a test has kept.
func dropFinalizers(r *rig.Rig) {
	for _, pod := range strings.Fields(r.Kube("get", "pods", "-o", "name")) {
		r.Kube("patch", pod, "--type=strategic", "-p",
			`{"metadata":{"$deleteFromPrimitiveList/finalizers":["gleaner.dev/test"]}}`)
	}
}

// killedWorkerLeaves has a pod that would restart into the same shortage for good.
func killedWorkerLeaves(r *rig.Rig) {
	share := hundredths(limitPods(r))
	agent := r.Acting(rig.Launch{Config: roomyEvicting})
	pods := r.StartHolders(
		rig.Holding("worker", share(30)).BE().With(func(s rig.Spec) { s.Spec.RestartPolicy = corev1.RestartPolicyAlways }),
		rig.Holding("service", 0))
	r.Must(pods[1].Hold(share(55), share(20)))
	r.Eventually("the worker has left the node", pods[0].Gone)
	expectKills(r, agent, pods[0])
}

// evictionsCoverTheNeed has a first victim that never ends.
func evictionsCoverTheNeed(r *rig.Rig) {
	share := hundredths(limitPods(r))
	stuck := r.StartHolders(
		rig.Holding("stuck", share(6)).BE().With(inClass(r, "memory-stuck", -5)).With(func(s rig.Spec) {
			s.Spec.TerminationGracePeriodSeconds = new(int64(3600))
		}))[0]
	stuck.Signal("STOP")
	r.Cleanup(func() { stuck.Signal("CONT") })
	// That leaves 25% of the node, and three pods have to go for a target of 40%.
	others := r.StartHolders(slices.Repeat([]rig.Spec{rig.Holding("batch", share(6)).BE()}, 5)...)
	r.StartHolders(rig.Holding("service", share(38)))
	agent := r.Acting(rig.Launch{Config: roomyEvicting})
	gone := func(want int) func() error {
		return func() error {
			left := slices.DeleteFunc(slices.Clone(others), func(h *rig.Holder) bool { return h.Gone() == nil })
			return rig.Want(len(others)-len(left) == want, "%d of %d are left", len(left), len(others))
		}
	}
	r.Within(50*time.Second, "two are evicted with the first", gone(2))
	r.Within(2*time.Minute, "one more is, in place of the first", gone(3))
	agent.Ticks(15)
	r.Must(gone(3)())
	expectKills(r, agent)
}
