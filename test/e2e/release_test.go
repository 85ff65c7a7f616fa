package e2e

import (
	"cmp"
	"strconv"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

// deferredResize restarts the kubelet, which can then show no resize condition for half a minute. That
// is a matter of chance for a resize that it had deferred before, and certain for one made meanwhile.
func deferredResize(r *rig.Rig) {
	agent := r.Acting(rig.Launch{Config: rig.NoDelay})
	r.Start(rig.NewPod("filler").CPU(r.Size()*3/4, 0))
	pods := r.StartAll(rig.NewPod("meanwhile").CPU(20, 300), rig.NewPod("before").CPU(20, 300))
	meanwhile, before := pods[0], pods[1]
	own := labelAll(pods)
	shows := func(p *rig.Pod, want string) {
		r.Helper()
		r.Eventually("the kubelet has seen the resize, and gives the reason "+strconv.Quote(want), func() error {
			_, reason := p.Condition(corev1.PodResizePending)
			pod := p.Object()
			return rig.Want(reason == want && pod.Status.ObservedGeneration == pod.Generation, "its status is %v", &pod.Status)
		})
	}
	meanwhile.AwaitHeld()
	before.AwaitHeld()
	before.Resize(r.Size()/2, r.Size()/2)
	shows(before, corev1.PodReasonDeferred)
	kubelet := stopService(r, node.Kubelet)
	meanwhile.Resize(r.Size()/2, r.Size()/2)
	r.Must(kubelet.Start(r.Ctx))
	shows(meanwhile, "")
	agent.Ticks(7)
	r.Must(pods[0].Check(func(s rig.State) bool { return s.Idle && s.Main().Limit() <= own[0].Main().Limit() }))

	unlabelAll(pods[:1], own)
	expect(r, agent.Stop(syscall.SIGTERM) == 0, "the release failed:\n%s", agent.Log())
	r.Must(cmp.Or(pods[1].Check(rig.Same(own[1])), r.LedgerIsEmpty()))
}

// resizeToTheMinimum has the kubelet write the very value that the agent has left in the runtime's
// record. The second container has no limit, so that the pod's cgroup gives no hint.
func resizeToTheMinimum(r *rig.Rig) {
	agent := r.Acting(rig.Launch{Config: rig.NoDelay})
	one := func(name string) rig.Spec { return rig.NewPod(name).CPU(20, 3*r.Minimum()) }
	pods := r.StartAll(one("at-once").BE(), withSecond(one("later"), 0).BE(), one("twin"), withSecond(one("twin"), 0))
	atOnce, later, twins := pods[0], pods[1], pods[2:]
	atOnce.AwaitHeld()
	later.AwaitHeld()
	for _, p := range pods {
		if p.Resize(20, r.Minimum()); p == atOnce {
			p.Label("")
		}
	}
	for _, twin := range twins {
		twin.Await("is resized", func(s rig.State) bool {
			return s.Main().Stored.Limit() == r.Minimum() && s.Limit() <= r.Minimum()
		})
	}
	later.Label("")
	r.Eventually("the ledger is empty", r.LedgerIsEmpty)
	atOnce.AwaitSame(twins[0].State())
	later.AwaitSame(twins[1].State())
	noErrorsLogged(r, agent)
}

// tryRestore runs `gleaner restore` on the node, with no cluster unless args name one.
func tryRestore(r *rig.Rig, args ...string) (string, error) {
	return r.Run(r.Ctx, append([]string{node.AgentPath, "restore"}, args...)...)
}

func restoreReleases(r *rig.Rig, pods string, args ...string) string {
	r.Helper()
	out, err := tryRestore(r, args...)
	expect(r, err == nil && strings.Contains(out, "the node is restored; pods released: "+pods+"\n"),
		"restore should release %s pods: %v\n%s", pods, err, out)
	return out
}
