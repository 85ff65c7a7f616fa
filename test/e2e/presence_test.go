package e2e

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

const agentDevice corev1.ResourceName = "gleaner.dev/agent"

func nodeOffersNothing(r *rig.Rig) func() error {
	return func() error {
		return cmp.Or(nodeLacks(r, podtracker.BatchCPU)(), nodeLacks(r, podtracker.BatchMemory)(),
			nodeLacks(r, podtracker.BatchPods)())
	}
}

// smallJob fits a node that is busy with the test itself.
func smallJob(name string) rig.Spec { return rig.NewPod(name).BE().CPU(1, 0).Memory(16*units.MiB, 0) }

func awaitUnschedulable(r *rig.Rig, p *rig.Pod) {
	r.Helper()
	r.Eventually(p.Name+" fits no node", func() error {
		_, reason := p.Condition(corev1.PodScheduled)
		return rig.Want(reason == corev1.PodReasonUnschedulable, "its status is %v", &p.Object().Status)
	})
}

// agentEndsForGood kills an agent whose image has gone, so that it can do nothing on its way out, and none follows.
func agentEndsForGood(r *rig.Rig) {
	const repository = "127.0.0.1:1/gleaner" // Nothing listens on the node's own port 1.
	provideImage := func() {
		r.Sh(`ctr -n k8s.io images tag --force docker.io/library/$1 $2:x`, node.AgentImage, repository)
	}
	provideImage()
	agent := installPlacement(r, "--set=image.repository="+repository+",image.tag=x")
	r.Cleanup(provideImage)
	teamNamespace(r, "orphans")
	r.OptIn("orphans")
	running := r.Create(smallJob("running").With(in("orphans")))
	awaitRunning(r, "orphans", 1)

	r.Sh(`ctr -n k8s.io images rm $1:x`, repository)
	r.SignalCgroup(agent.Pod.Dir, "KILL")
	ended := time.Now()
	r.Within(30*time.Second, "the offers have gone", nodeOffersNothing(r))
	r.Logf("the offers went %.1f s after the agent", time.Since(ended).Seconds())

	stop := r.Throughout("the node offers nothing", nodeOffersNothing(r))
	waiting := r.Create(smallJob("waiting").With(in("orphans")))
	awaitUnschedulable(r, waiting)
	outlastsTheKubelet(r, running)
	stop()

	provideImage()
	agent.Pod.Delete()
	awaitSuccessor(r, agent)
	awaitRunning(r, "orphans", 2)

	// A kubelet that restarts forgets its plugins, so the agent has to register anew.
	outlastsTheKubelet(r, running)
	r.Eventually("the agent's socket is back", func() error {
		_, err := r.Run(r.Ctx, "test", "-S", "/var/lib/kubelet/device-plugins/gleaner.sock")
		return err
	})
	r.Create(smallJob("later").With(in("orphans")))
	awaitRunning(r, "orphans", 3)
}

// observerIsNoDevice must be the first to install placement on its node.
func observerIsNoDevice(r *rig.Rig) {
	installPlacement(r, "--set=config.mode=observe").Ticks(2)
	sockets := r.Sh("ls /var/lib/kubelet/device-plugins")
	expect(r, !strings.Contains(sockets, "gleaner"), "the kubelet's folder holds %s", sockets)
	r.Must(nodeLacks(r, agentDevice)())
}

// deviceCanBeRemoved waits out the five minutes for which the kubelet remembers a plugin.
func deviceCanBeRemoved(r *rig.Rig) {
	installPlacement(r)
	r.Eventually("the node has offers", batchCPUIs(r, 0, offerOn(r.Size())))
	helmUninstall(r)
	sockets := r.Sh("ls /var/lib/kubelet/device-plugins")
	expect(r, !strings.Contains(sockets, "gleaner"), "the kubelet's folder holds %s", sockets)
	r.Within(6*time.Minute, "the kubelet has given the device up", nodeMeets(r, func(n *corev1.Node) error {
		time.Sleep(time.Second)
		count := n.Status.Capacity[agentDevice]
		return rig.Want(count.IsZero(), "the Node has %v", &count)
	}))
	r.Kube("apply", "-f", r.Manifest("restore.yaml"))
	r.Kube("-n", "gleaner-restore", "rollout", "status", "daemonset", "gleaner-restore")
	r.Kube("delete", "-f", r.Manifest("restore.yaml"))

	stop := r.Throughout("the Node lacks the device", nodeLacks(r, agentDevice))
	time.Sleep(25 * time.Second) // The kubelet looks at its Node every ten.
	stop()
	remembered := r.Sh("cat /var/lib/kubelet/device-plugins/kubelet_internal_checkpoint")
	expect(r, !strings.Contains(remembered, fmt.Sprint(agentDevice)), "the kubelet remembers %s", remembered)
}

// offersGoWithAnAgentThatStops is for a cluster without the policies, where the kubelet cannot take them off.
func offersGoWithAnAgentThatStops(r *rig.Rig) {
	r.Must(batchCPUIs(r, 0, offerOn(r.Size()))())
	r.Cleanup(func() { patchDaemonSet(r, `{"containers":[{"name":"gleaner","image":"`+node.AgentImage+`"}]}`) })
	patchDaemonSet(r, `{"containers":[{"name":"gleaner","image":"127.0.0.1:1/gleaner:next"}]}`)
	r.Within(30*time.Second, "the offers have gone", nodeOffersNothing(r))
}
