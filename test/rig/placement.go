package rig

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/resource"

	"gleaner.dev/gleaner/pkg/units"
)

// What a booked-out node has left: room for two agents.
const (
	agentsCPU    units.Millicores = 200
	agentsMemory                  = 96 * units.MiB
)

// BookOut has a pod request all of the node that is free, but for the agents' own share.
func (r *Rig) BookOut(spec Spec) Spec {
	r.Helper()
	object, err := r.Client.CoreV1().Nodes().Get(r.Ctx, r.Name, metav1.GetOptions{})
	r.Must(err)
	pods, err := r.Client.CoreV1().Pods("").List(r.Ctx,
		metav1.ListOptions{FieldSelector: "spec.nodeName=" + r.Name + ",metadata.namespace!=" + AgentNamespace})
	r.Must(err)
	free := object.Status.Allocatable
	cpu, memory := units.Millicores(free.Cpu().MilliValue())-agentsCPU, units.Bytes(free.Memory().Value())-agentsMemory
	for i := range pods.Items {
		requests := resource.PodRequests(&pods.Items[i], resource.PodResourcesOptions{})
		cpu, memory = cpu-units.Millicores(requests.Cpu().MilliValue()), memory-units.Bytes(requests.Memory().Value())
	}
	return spec.CPU(cpu, 0).Memory(memory, 0)
}

// Job creates a Job of so many pods, which all run at once if they can.
func (r *Rig) Job(namespace, name string, pods int32, spec Spec) {
	r.Helper()
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: spec.Labels}, Spec: *spec.Spec.DeepCopy()}
	template.Spec.RestartPolicy = corev1.RestartPolicyNever
	_, err := r.Client.BatchV1().Jobs(namespace).Create(r.Ctx, &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       batchv1.JobSpec{Parallelism: &pods, Completions: &pods, Template: template},
	}, metav1.CreateOptions{})
	r.Must(err)
}

// PodsIn lists a namespace's pods in one phase.
func (r *Rig) PodsIn(namespace string, phase corev1.PodPhase) []corev1.Pod {
	r.Helper()
	list, err := r.Client.CoreV1().Pods(namespace).List(r.Ctx,
		metav1.ListOptions{FieldSelector: "status.phase=" + string(phase)})
	r.Must(err)
	return list.Items
}

// Rewrites returns a check of whether the API server rewrites the BE pods of a namespace.
func (r *Rig) Rewrites(namespace string, want bool) func() error {
	return func() error {
		spec := NewPod("probe").BE().CPU(100, 100).Memory(0, 64*units.MiB)
		spec.Namespace = namespace
		pod, err := r.Client.CoreV1().Pods(namespace).Create(r.Ctx, spec.Pod,
			metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err != nil {
			return err
		}
		return Want((pod.Annotations["gleaner.dev/original-requests"] != "") == want,
			"a pod has %v", pod.Spec.Containers[0].Resources.Requests)
	}
}

// OptIn labels a namespace for the rewrite, and waits until that acts there.
func (r *Rig) OptIn(namespace string) {
	r.Helper()
	r.Kube("label", "namespace", namespace, "gleaner.dev/reclaim=true")
	r.Eventually("the rewrite acts in "+namespace, r.Rewrites(namespace, true))
}
