package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	helpers "k8s.io/component-helpers/resource"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

// countedRequest returns what the scheduler of Kubernetes 1.37 counts for a pod whose cgroup has a
// weight. The kubelet's way from a weight to a request is unsigned, and so wraps around below 1.
func countedRequest(pod *corev1.Pod, weight int) units.Millicores {
	shares := (uint64(weight)-1)*262142/9999 + 2
	request := resource.NewMilliQuantity(int64(float64(shares)*1000/1024), resource.DecimalSI)
	pod.Status.AllocatedResources = helpers.PodRequests(pod, helpers.PodResourcesOptions{})
	pod.Status.Resources = &corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: *request}}
	counted := helpers.PodRequests(pod,
		helpers.PodResourcesOptions{UseStatusResources: true, InPlacePodLevelResourcesVerticalScalingEnabled: true})
	return units.Millicores(counted.Cpu().MilliValue())
}

// idleWeightIsNotMisread runs under the kubelet of 1.37, which reads a pod's weight back into its status.
func idleWeightIsNotMisread(r *rig.Rig) {
	const request units.Millicores = 500
	agent := r.Acting(rig.Launch{Config: rig.NoDelay})
	p, own := heldPod(r, rig.NewPod("batch").CPU(request, 0))
	r.Eventually("the kubelet has read the lowest weight back",
		readBack(r, p, func(shown units.Millicores) bool { return shown < request/10 }))
	r.Start(rig.NewPod("service").CPU(request, 0))

	status := agent.Status()
	said := slices.Contains(status.Platform.Fallbacks, stats.IdleUnsafe)
	expect(r, status.Platform.IdleClass == r.UsesIdleClass() && said != r.UsesIdleClass(),
		"the agent reports %+v", status.Platform)
	left, err := r.Glob(r.Ctx, r.Kubepods+"/gleaner*")
	expect(r, err == nil && len(left) == 0, "the agent left %v: %v", left, err)
	p.Label("")
	p.AwaitSame(own)
	if r.UsesIdleClass() {
		return
	}

	// Other checks fail.
	out, _ := r.Run(r.Ctx, node.AgentPath, "doctor", "--node-name", r.Name, "--kubeconfig", r.Kubeconfig, "--listen",
		agent.Address())
	expect(r, strings.Contains(out, "huge CPU request") && status.Target == 87,
		"the target is %v, and doctor said:\n%s", status.Target, out)
	agent.Stop(syscall.SIGTERM)
	idleClassClosesTheNode(r, p)
}

// idleClassClosesTheNode does by hand what the agent avoids.
func idleClassClosesTheNode(r *rig.Rig, p *rig.Pod) {
	r.Must(r.WriteFile(r.Ctx, p.Dir+"/cpu.idle", []byte("1")))
	r.Eventually("the pod shows a huge request", readBack(r, p, fillsTheNode))
	late := r.Create(rig.NewPod("late").CPU(10, 0))
	r.Eventually("a new pod is refused", func() error {
		status := fmt.Sprint(late.Object().Status)
		return rig.Want(strings.Contains(status, "Insufficient cpu") || strings.Contains(status, "OutOfcpu"),
			"it has %s", status)
	})
}

// readBack returns a check of the CPU request in a pod's status. It touches the pod, so that the kubelet looks again.
func readBack(r *rig.Rig, p *rig.Pod, ok func(units.Millicores) bool) func() error {
	return func() error {
		r.Kube("annotate", "pod", p.Name, "--overwrite", fmt.Sprint("touched=", time.Now().Unix()))
		shown := p.Object().Status.Resources
		if shown == nil {
			return errors.New("its status has no resources")
		}
		return rig.Want(ok(units.Millicores(shown.Requests.Cpu().MilliValue())), "its status has %v", shown.Requests.Cpu())
	}
}

func fillsTheNode(request units.Millicores) bool { return request > 1e15 }

// kubeletUpgrade runs on Linux 6.1, whose idle cgroups show a weight of 0. The node's own kubelet, 1.34, is
// stopped, so that the Node can report the versions that read that weight back while the pods are held.
func kubeletUpgrade(r *rig.Rig) {
	r.Acting(rig.Launch{Config: rig.NoDelay})
	pods := r.StartAll(rig.NewPod("plain").CPU(100, 0), rig.NewPod("pod-level").With(func(s rig.Spec) {
		s.Spec.Resources = &corev1.ResourceRequirements{Requests: rig.CPUList(100)}
	}))
	plain, podLevel := pods[0], pods[1]
	own := labelAll(pods)
	counts := func(p *rig.Pod, ok func(units.Millicores) bool) {
		r.Helper()
		p.Await("is held, and counted as expected", func(s rig.State) bool {
			return s.Weight <= 1 && r.Admitted(s) && ok(countedRequest(p.Object(), s.Weight))
		})
	}
	itsOwn := func(request units.Millicores) bool { return request == 100 }
	counts(plain, fillsTheNode) // This kubelet does not read it back.
	counts(podLevel, fillsTheNode)

	stopService(r, node.Kubelet)
	report := func(version string) {
		r.Kube("patch", "node", r.Name, "--subresource=status", "-p",
			fmt.Sprintf(`{"status":{"nodeInfo":{"kubeletVersion":%q}}}`, version))
	}
	report("v1.36.2-eks-1")
	counts(podLevel, itsOwn)
	r.Must(cgroupIs(r, plain.Dir, isIdle)())
	report("v1.37.0-rc.1")
	counts(plain, itsOwn)
	unlabelAll(pods, own)
}
