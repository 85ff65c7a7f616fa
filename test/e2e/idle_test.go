package e2e

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	helpers "k8s.io/component-helpers/resource"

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
	counted := helpers.PodRequests(pod, helpers.PodResourcesOptions{UseStatusResources: true, InPlacePodLevelResourcesVerticalScalingEnabled: true})
	return units.Millicores(counted.Cpu().MilliValue())
}

// newerKubelets runs on the guest's kernel, whose idle cgroups show a weight of 0. The node's own kubelet
// is stopped, so that the Node can report the versions that read that weight back.
func newerKubelets(r *rig.Rig) {
	agent := r.Acting(rig.Launch{Config: rig.NoDelay})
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
	fillsTheNode := func(request units.Millicores) bool { return request > 1e15 }
	itsOwn := func(request units.Millicores) bool { return request == 100 }
	counts(plain, fillsTheNode) // This kubelet does not read it back.
	counts(podLevel, fillsTheNode)

	stopService(r, node.Kubelet)
	report := func(version string) {
		r.Kube("patch", "node", r.Name, "--subresource=status", "-p", fmt.Sprintf(`{"status":{"nodeInfo":{"kubeletVersion":%q}}}`, version))
	}
	report("v1.36.2-eks-1")
	counts(podLevel, itsOwn)
	r.Must(cgroupIs(r, plain.Dir, isIdle)())
	report("v1.37.0-rc.1")
	counts(plain, itsOwn)

	agent.Ticks(1)
	status := agent.Status()
	said := slices.ContainsFunc(status.Platform.Fallbacks, func(text string) bool { return strings.Contains(text, "huge CPU request") })
	expect(r, said && !status.Platform.IdleClass && status.Target == 87, "the agent reports %+v with a target of %v", status.Platform, status.Target)
	out, _ := r.Run(r.Ctx, node.AgentPath, "doctor", "--node-name", r.Name, "--kubeconfig", r.Kubeconfig, "--listen", agent.Address()) // Other checks fail.
	expect(r, strings.Contains(out, "huge CPU request"), "doctor said:\n%s", out)
	left, err := r.Glob(r.Ctx, r.QoSDir(corev1.PodQOSBestEffort)+"/gleaner*")
	expect(r, err == nil && len(left) == 0, "the agent left %v: %v", left, err)
	unlabelAll(pods, own)
}
