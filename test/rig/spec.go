package rig

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/node"
)

// ClassLabel is spelled out here, so that a test fails if the agent's ever changes.
const ClassLabel = "hyperpilot.io/wclass"

// MainContainer is the name of a Spec's first container.
const MainContainer = "main"

// Spec builds a pod of the workload image.
type Spec struct{ *corev1.Pod }

// NewPod returns an unlabelled pod without resources that runs the workload with args.
func NewPod(name string, args ...string) Spec {
	return Spec{&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: name + "-", Namespace: "default"},
		Spec: corev1.PodSpec{
			AutomountServiceAccountToken: new(false), TerminationGracePeriodSeconds: new(int64(5)),
			Containers: []corev1.Container{
				{Name: MainContainer, Image: node.WorkloadImage, ImagePullPolicy: corev1.PullIfNotPresent, Args: args},
			},
		},
	}}
}

// Main returns the first container.
func (s Spec) Main() *corev1.Container { return &s.Spec.Containers[0] }

// BE labels the pod best-effort.
func (s Spec) BE() Spec {
	s.Labels = map[string]string{ClassLabel: "BE"}
	return s
}

// CPU makes the pod Burstable. A limit of 0 is none.
func (s Spec) CPU(request, limit units.Millicores) Spec {
	s.Main().Resources = corev1.ResourceRequirements{Requests: CPUList(request), Limits: CPUList(limit)}
	return s
}

// Guaranteed makes the pod Guaranteed.
func (s Spec) Guaranteed(amount units.Millicores) Spec {
	list := CPUList(amount)
	list[corev1.ResourceMemory] = resource.MustParse("128Mi")
	s.Main().Resources = corev1.ResourceRequirements{Requests: list, Limits: list}
	return s
}

// With applies any other change.
func (s Spec) With(change func(Spec)) Spec {
	change(s)
	return s
}

// CPUList returns a list with that much CPU, or an empty one for 0.
func CPUList(amount units.Millicores) corev1.ResourceList {
	if amount == 0 {
		return corev1.ResourceList{}
	}
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount.String())}
}
