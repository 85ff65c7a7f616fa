package e2e

import (
	"cmp"
	"fmt"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/rig"
)

// offeringAgent starts one that may evict in a namespace. Its CPU offer does not depend on what else the machine runs.
func offeringAgent(r *rig.Rig, namespace string) (start func() *rig.Agent) {
	teamNamespace(r, namespace)
	busy, args := playLoad(r)
	busy.Store(20)
	return func() *rig.Agent {
		return r.Acting(rig.Launch{Args: args, Config: fmt.Sprintf(
			"{cluster: {batchCPU: true, batchMemory: true}, cpu: {admissionDelay: 0s}, eviction: {namespaces: [%s]}}",
			namespace)})
	}
}

// askingFor makes a pod ask for the three resources, as the rewrite does.
func askingFor(memory units.Bytes) func(rig.Spec) {
	return func(s rig.Spec) {
		s.BE().Main().Resources.Limits = corev1.ResourceList{
			batchCPU: rig.Quantity(10), batchMemory: rig.Quantity(memory), podtracker.BatchPods: rig.Quantity(1),
		}
	}
}

func hasMemoryOffer(r *rig.Rig) func() error {
	return nodeMeets(r, func(n *corev1.Node) error {
		offer := n.Status.Allocatable[batchMemory]
		return rig.Want(offer.Value() > 0, "it has %v", n.Status.Allocatable)
	})
}

// withholds checks that the Node has none of the offers, and that the status gives the reason.
func withholds(r *rig.Rig, agent *rig.Agent, reason stats.WithheldReason) func() error {
	return func() error {
		got := agent.Status().Cluster.Withheld
		return cmp.Or(nodeLacks(r, batchCPU)(), nodeLacks(r, batchMemory)(), nodeLacks(r, podtracker.BatchPods)(),
			rig.Want(got != nil && got.Reason == reason, "the status has %+v", got))
	}
}

func slotsStayForServices(r *rig.Rig) {
	r.Must(r.ReconfigureKubelet(r.Ctx, "maxPods: 10"))
	r.Cleanup(func() { r.Must(r.ReconfigureKubelet(r.Ctx, "")) })
	r.Eventually("the node has ten slots", nodeMeets(r, func(n *corev1.Node) error {
		return rig.Want(n.Status.Allocatable.Pods().Value() == 10, "it has %v", n.Status.Allocatable.Pods())
	}))
	agent := offeringAgent(r, "queue")()
	r.StartAll(rig.NewPod("web"), rig.NewPod("web"), rig.NewPod("web"), rig.NewPod("web"))
	r.Job("queue", "small", 12, rig.NewPod("").With(askingFor(16*units.MiB)))
	pods := awaitRunning(r, "queue", 4)

	// These pods have the services' priority, so no preemption can help.
	r.Start(rig.NewPod("new"))
	r.Eventually("the node offers nothing", withholds(r, agent, stats.WithheldNoSlots))
	r.Remove(r.PodOf(&pods[0]))
	r.Start(rig.NewPod("newer"))
	outlastsTheKubelet(r, r.PodOf(&pods[1]))
	running := len(r.PodsIn("queue", corev1.PodRunning))
	expect(r, running == 3, "%d pods of the queue run, and not the 3 that were left", running)
}

func cordonWithholdsTheOffers(r *rig.Rig) {
	agent := offeringAgent(r, "returning")()
	r.Eventually("the node offers memory", hasMemoryOffer(r))
	r.Kube("cordon", r.Name)
	r.Cleanup(func() { r.Kube("uncordon", r.Name) })
	r.Within(5*time.Second, "the node offers nothing", withholds(r, agent, stats.WithheldCordoned))

	r.Job("returning", "waiting", 1, rig.NewPod("").With(askingFor(16*units.MiB)))
	service := r.Create(rig.NewPod("service"))
	r.Kube("uncordon", r.Name)
	r.Eventually("the service runs", service.Running)
	r.Within(5*time.Second, "services have the first turn", withholds(r, agent, stats.WithheldUncordoned))
	expect(r, len(r.PodsIn("returning", corev1.PodPending)) == 1, "the Job did not wait")
	awaitRunning(r, "returning", 1)
}

func offersOutlastARestart(r *rig.Rig) {
	start := offeringAgent(r, "restart")
	agent := start()
	r.Job("restart", "lasting", 2, rig.Holding("", 100*units.MiB).With(askingFor(64*units.MiB)))
	awaitRunning(r, "restart", 2)

	stop := r.Throughout("an offer that is left on the Node stands", hasMemoryOffer(r))
	agent.Stop(syscall.SIGKILL)
	agent = start()
	agent.Ticks(15)
	stop()

	agent.Stop(syscall.SIGTERM)
	agent = start()
	r.Within(3*time.Second, "the status says why there is no offer yet", withholds(r, agent, stats.WithheldMeasuring))
	r.Within(15*time.Second, "an offer that was taken off is back", hasMemoryOffer(r))
}

func offersOutlastAnUpgrade(r *rig.Rig) {
	const longestAllowed = 30 * time.Second
	teamNamespace(r, "upgrade")
	agent := installPlacement(r)
	// It asks for no CPU, which a busy machine may not have.
	r.Job("upgrade", "lasting", 1,
		rig.NewPod("").With(askingFor(64*units.MiB)).With(func(s rig.Spec) { delete(s.Main().Resources.Limits, batchCPU) }))
	awaitRunning(r, "upgrade", 1)
	awaitReady(r, agent)

	lastOffered := time.Now()
	var longest time.Duration
	stop := r.Throughout("the memory offer is not away for long", func() error {
		time.Sleep(200 * time.Millisecond)
		err := hasMemoryOffer(r)()
		if err == nil {
			lastOffered = time.Now()
		}
		longest = max(longest, time.Since(lastOffered))
		return rig.Want(longest < longestAllowed, "%v", err)
	})
	helmInstall(r, r.Manifest("chart"), "--reuse-values", "--set=podAnnotations.release=next")
	awaitSuccessor(r, agent).Ticks(40)
	stop()
	r.Logf("the memory offer was away for %v at the longest", longest.Round(time.Second))
}

func podsLost(agent *rig.Agent) int64 {
	status := agent.Status()
	return status.Memory.Kills + status.Cluster.Evictions
}

// greedyJobs runs thirty at once on a node of 3 GiB. Each holds four times what it asked for, for ten seconds.
func greedyJobs(r *rig.Rig) {
	const jobs, asked, used = 30, 128 * units.MiB, 500 * units.MiB
	limitPods(r)
	agent := offeringAgent(r, "greedy")()
	for i := range jobs {
		r.Job("greedy", fmt.Sprint("job-", i), 1, rig.Holding("", used, "-for", "10s").With(askingFor(asked)))
	}
	r.Within(5*time.Minute, "all Jobs have completed", func() error {
		done := len(r.PodsIn("greedy", corev1.PodSucceeded))
		return rig.Want(done == jobs, "%d have", done)
	})
	lost := podsLost(agent)
	expect(r, lost <= jobs/5, "%d pods were lost", lost)
}

// lostPodIsNotReplaced has a service on a full node grow until a pod has been killed or evicted.
func lostPodIsNotReplaced(r *rig.Rig) {
	const each = 96 * units.MiB
	// The agent raises an offer once a minute.
	const watch = 70 * time.Second
	allocatable := limitPods(r)
	usual := allocatable * 2 / 3
	service := r.StartHolders(rig.Holding("service", usual))[0]
	agent := offeringAgent(r, "peak")()
	r.Job("peak", "queue", 12, rig.Holding("", each-4*units.MiB).With(askingFor(each)))
	r.Eventually("pods fill the node", func() error {
		time.Sleep(time.Second)
		use := agent.Status().Memory.Use
		return rig.Want(use.Headroom < use.Target+allocatable.Share(4), "%v", use)
	})
	r.Must(service.Hold(usual+allocatable.Share(10), 0))
	r.Eventually("a pod is lost", func() error { return rig.Want(podsLost(agent) > 0, "none is") })
	lost := time.Now()
	r.Must(service.Hold(usual, 0))
	for time.Since(lost) < watch {
		time.Sleep(5 * time.Second)
		for _, pod := range r.PodsIn("peak", corev1.PodRunning) {
			started := pod.Status.StartTime.Time
			r.Must(rig.Want(started.Before(lost), "%s took its place after %v", pod.Name, started.Sub(lost)))
		}
	}
}
