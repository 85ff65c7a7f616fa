package podtracker

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"gleaner.dev/gleaner/pkg/units"
)

func TestWhatIsGrantedComesFromTheStatusAndNotFromItsConditions(t *testing.T) {
	list := func(cpu, memory string) corev1.ResourceList {
		return corev1.ResourceList{
			corev1.ResourceCPU:    resource.MustParse(cpu),
			corev1.ResourceMemory: resource.MustParse(memory),
		}
	}
	for name, c := range map[string]struct {
		status  corev1.ContainerStatus
		resize  Resize
		granted units.Millicores
	}{
		"no word yet":              {corev1.ContainerStatus{}, ResizeNone, 1100},
		"granted, spelt otherwise": {corev1.ContainerStatus{AllocatedResources: list("1000m", "1024Mi")}, ResizeNone, 1100},
		"CPU is not granted":       {corev1.ContainerStatus{AllocatedResources: list("20m", "1Gi")}, ResizePending, 120},
		"memory is not granted":    {corev1.ContainerStatus{AllocatedResources: list("1", "1Mi")}, ResizePending, 1100},
		"nothing is allocated":     {corev1.ContainerStatus{Resources: &corev1.ResourceRequirements{}}, ResizePending, 100},
	} {
		c.status.Name = "app"
		in := &corev1.Pod{
			Spec: corev1.PodSpec{
				Containers: []corev1.Container{{Name: "app", Resources: corev1.ResourceRequirements{Requests: list("1", "1Gi")}}},
				Overhead:   list("100m", "1Mi"),
			},
			Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{c.status}},
		}
		if pod := convert(in); pod.Resize != c.resize || pod.Granted() != c.granted || pod.Request != 1100 {
			t.Errorf(
				"%s: the resize is %q, with %v of %v granted; want %q and %v",
				name,
				pod.Resize,
				pod.Granted(),
				pod.Request,
				c.resize,
				c.granted,
			)
		}
	}
}
