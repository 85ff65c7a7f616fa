package e2e

import (
	"cmp"
	"fmt"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

// TestOffers shows that the offers hear what happens on the node.
func TestOffers(t *testing.T) {
	runOn(t, namespace, node.Options{Kind: node.Namespace, MutatingPolicy: true}, []scenario{
		{name: "slots stay for services", run: slotsStayForServices, always: namespace},
		{name: "a cordon", run: cordonWithholdsTheOffers, slow: namespace},
		{name: "a restart", run: offersOutlastARestart, slow: namespace},
		{name: "Jobs that use more than they ask", run: thirtyJobs(128*units.MiB, 500*units.MiB), slow: namespace},
		{name: "Jobs that ask for what they use", run: thirtyJobs(500*units.MiB, 500*units.MiB), slow: namespace},
		{name: "small Jobs that ask for what they use", run: thirtyJobs(128*units.MiB, 120*units.MiB), slow: namespace},
		{name: "a service grows a little", run: lostPodIsNotReplaced(4, true, 5*time.Minute), slow: namespace},
		{name: "a service has a peak", run: lostPodIsNotReplaced(10, false, 100*time.Second), slow: namespace},
		{name: "an upgrade", run: offersOutlastAnUpgrade, slow: namespace},
	})
}

// offeringAgent starts one that may evict in a namespace. Its CPU offer does not depend on what else the machine runs.
func offeringAgent(r *rig.Rig, namespace string) (start func() *rig.Agent) {
	teamNamespace(r, namespace)
	busy, args := playLoad(r)
	busy.Store(20)
	return func() *rig.Agent {
		return r.Acting(rig.Launch{Args: args, Config: fmt.Sprintf(
			"{cluster: {batchCPU: true, batchMemory: true}, cpu: {admissionDelay: 0s}, eviction: {namespaces: [%s]}}", namespace)})
	}
}

// askingFor makes a pod ask for the three resources, as the rewrite does.
func askingFor(memory units.Bytes) func(rig.Spec) {
	return func(s rig.Spec) {
		s.BE().Main().Resources.Limits = corev1.ResourceList{batchCPU: rig.Quantity(10), batchMemory: rig.Quantity(memory), podtracker.BatchPods: rig.Quantity(1)}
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
	r.Job("upgrade", "lasting", 1, rig.NewPod("").With(askingFor(64*units.MiB)).With(func(s rig.Spec) { delete(s.Main().Resources.Limits, batchCPU) }))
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

// thirtyJobs runs that many at once on a node of 3 GiB. Each holds its memory for ten seconds.
func thirtyJobs(asked, used units.Bytes) func(*rig.Rig) {
	const jobs = 30
	return func(r *rig.Rig) {
		limitPods(r)
		namespace := fmt.Sprintf("ask-%d-use-%d", asked/units.MiB, used/units.MiB)
		agent := offeringAgent(r, namespace)()
		for i := range jobs {
			r.Job(namespace, fmt.Sprint("job-", i), 1, rig.Holding("", used, "-for", "10s").With(askingFor(asked)))
		}
		r.Eventually("the node offers memory", hasMemoryOffer(r))
		began := time.Now()
		done := 0
		for done < jobs && time.Since(began) < 5*time.Minute {
			time.Sleep(time.Second)
			done = len(r.PodsIn(namespace, corev1.PodSucceeded))
		}
		status := agent.Status()
		lost := podsLost(agent)
		r.Logf("%d completions in %v, with %d kills, %d evictions and %d writes",
			done, time.Since(began).Round(time.Second), status.Memory.Kills, status.Cluster.Evictions, status.Cluster.Writes)
		expect(r, done == jobs, "only %d Jobs have completed", done)
		expect(r, lost == 0 || used > asked && lost <= jobs/5, "%d pods were lost", lost)
	}
}

// lostPodIsNotReplaced has a service grow by a share of a full node, for good or until a pod has been killed or evicted.
func lostPodIsNotReplaced(by units.Percent, forGood bool, watch time.Duration) func(*rig.Rig) {
	const each = 96 * units.MiB
	return func(r *rig.Rig) {
		allocatable := limitPods(r)
		usual := allocatable * 2 / 3
		service := r.StartHolders(rig.Holding("service", usual))[0]
		namespace := fmt.Sprint("for-good-", forGood)
		agent := offeringAgent(r, namespace)()
		r.Job(namespace, "queue", 12, rig.Holding("", each-4*units.MiB).With(askingFor(each)))
		r.Eventually("pods fill the node", func() error {
			time.Sleep(time.Second)
			use := agent.Status().Memory.Use
			return rig.Want(use.Headroom < use.Target+allocatable.Share(4), "%v", use)
		})

		r.Must(service.Hold(usual+allocatable.Share(by), 0))
		r.Eventually("a pod is lost", func() error { return rig.Want(podsLost(agent) > 0, "none is") })
		lost := time.Now()
		if !forGood {
			r.Must(service.Hold(usual, 0))
		}
		for time.Since(lost) < watch {
			time.Sleep(5 * time.Second)
			for _, pod := range r.PodsIn(namespace, corev1.PodRunning) {
				r.Must(rig.Want(pod.Status.StartTime.Time.Before(lost), "%s took its place after %v", pod.Name, pod.Status.StartTime.Sub(lost)))
			}
		}
		r.Logf("%d pods were lost in %v", podsLost(agent), watch)
	}
}
