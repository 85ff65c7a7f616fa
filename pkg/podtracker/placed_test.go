package podtracker

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestAPlacedPodKeepsItsOwnersPriority(t *testing.T) {
	const scheduled = -1000
	for _, c := range []struct {
		class, annotation string
		want              int32
	}{
		{PlacedPriorityClass, "500", 500},
		{PlacedPriorityClass, "-7", -7},
		{PlacedPriorityClass, "2000001000", criticalPriority - 1},
		{PlacedPriorityClass, "high", scheduled},
		{PlacedPriorityClass, "", scheduled},
		{"another", "500", scheduled},
	} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{PriorityClassName: c.class, Priority: new(int32(scheduled))}}
		pod.Annotations = map[string]string{OriginalPriorityAnnotation: c.annotation}
		if got := convert(pod).Priority; got != c.want {
			t.Errorf("with the class %q and the annotation %q the priority is %d, want %d", c.class, c.annotation, got, c.want)
		}
	}
}
