package e2e

import (
	"cmp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/test/rig"
)

// playLoad plays a /proc/stat that is as many percent busy as the result says, so that the room on
// the node does not depend on what else the machine runs.
func playLoad(r *rig.Rig) (percent *atomic.Int64, args []string) {
	percent = new(atomic.Int64)
	stat := &procStat{r: r}
	stat.write()
	done := make(chan struct{})
	var playing sync.WaitGroup
	playing.Go(func() {
		for ticks := time.Tick(200 * time.Millisecond); ; {
			select {
			case <-done:
				return
			case <-ticks:
				busy := int(percent.Load()) / 5
				stat.user, stat.idle = stat.user+busy, stat.idle+20-busy
				stat.write()
			}
		}
	})
	r.Cleanup(func() {
		close(done)
		playing.Wait()
	})
	return percent, []string{"--procfs", "/run/fakeproc"}
}

func waitsForBatchCPU(p *rig.Pod) func() error {
	return func() error {
		object := p.Object()
		for _, c := range object.Status.Conditions {
			if c.Type == corev1.PodScheduled && strings.Contains(c.Message, "Insufficient "+string(batchCPU)) {
				return nil
			}
		}
		return rig.Want(false, "its status is %v", &object.Status)
	}
}

func batchJobs(r *rig.Rig) {
	busy, args := playLoad(r)
	busy.Store(20)
	size, request := r.Size(), r.Size()*3/10
	first := exampleJob(r, request)
	r.Eventually("a Job waits while no node has batch CPU", waitsForBatchCPU(first))
	agent := r.Acting(rig.Launch{Config: "{cluster: {batchCPU: true}, cpu: {targetUtilization: 95%}}", Args: args})
	r.Eventually("the node offers what is free", batchCPUIs(r, offerOn(2*request), offerOn(size*8/10)))
	r.Eventually("the Job is placed", first.Running)
	r.Eventually("the node is open", beEnabledIs(r, "true"))

	busy.Store(100)
	r.Within(2*time.Minute, "the offer is withdrawn", nodeLacks(r, batchCPU))
	r.Eventually("the node is closed", beEnabledIs(r, "false"))
	// This Job would have fitted before.
	second := exampleJob(r, request)
	r.Eventually("the next Job waits", waitsForBatchCPU(second))

	outlastsTheKubelet(r, first)
	r.Must(cmp.Or(nodeLacks(r, batchCPU)(), waitsForBatchCPU(second)()))

	// This is what a kubelet does that takes its node for a new one.
	r.Kube("patch", "node", r.Name, "--subresource=status", "--type=merge", "-p",
		strings.ReplaceAll(resourcePatch, "700", "0"))
	r.Within(20*time.Second, "the 0 is gone", nodeLacks(r, batchCPU))
	noErrorsLogged(r, agent)
	agent.Stop(syscall.SIGTERM)
	r.Must(nodeIsUnmarked(r)())
}

func labelOfAFullNode(r *rig.Rig) {
	busy, args := playLoad(r)
	busy.Store(20)
	agent := r.Acting(rig.Launch{Config: rig.NoDelay, Args: args})
	r.Eventually("the node is open", beEnabledIs(r, "true"))
	busy.Store(100)
	r.Within(3*time.Minute, "the load has closed the node", beEnabledIs(r, "false"))
	awaitEvent(r, r.Name, "BEDisabled")

	// The other Node is as good as full of requests, so that nothing but the label speaks for it.
	other := secondNode(r)
	filler := r.Create(rig.NewPod("filler").CPU(r.Size()*9/10, 0).With(func(s rig.Spec) {
		s.Spec.NodeName, s.Spec.TerminationGracePeriodSeconds = other, new(int64(0))
	}))
	job := exampleJob(r, 0)
	r.Eventually("the example Job avoids the node", func() error {
		placed := job.Object().Spec.NodeName
		return rig.Want(placed == other, "it is on %q", placed)
	})
	filler.Delete()

	stop := r.Throughout("a restart leaves the node closed", beEnabledIs(r, "false"))
	agent.Stop(syscall.SIGKILL)
	agent = r.Acting(rig.Launch{Config: rig.NoDelay, Args: args})
	agent.Ticks(5)
	expect(r, agent.Status().Cluster.Writes == 0, "the new agent wrote: %+v", agent.Status().Cluster)
	busy.Store(20)
	agent.Ticks(10)
	stop()
	r.Eventually("lasting room opens the node", beEnabledIs(r, "true"))
	awaitEvent(r, r.Name, "BEEnabled")

	setNodeMode(r, "observe")
	r.Eventually("an agent that observes takes the label away", nodeIsUnmarked(r))
}
