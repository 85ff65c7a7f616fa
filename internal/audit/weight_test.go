package audit

import (
	"os"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/pkg/podtracker"
)

func placedIn(class corev1.PodQOSClass, annotations map[string]string) *corev1.Pod {
	batch := corev1.ResourceList{podtracker.BatchCPU: resource.MustParse("500")}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Annotations: annotations},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: batch}}}},
		Status:     corev1.PodStatus{QOSClass: class},
	}
}

func TestOnlyAPlacedPodOutsideBestEffortBorrowsWeight(t *testing.T) {
	because := func(reason string) map[string]string {
		return map[string]string{originalRequests: "{}", borrowsWeight: reason}
	}
	ended, labelled := placedIn(corev1.PodQOSBurstable, nil), placedIn(corev1.PodQOSBurstable, nil)
	ended.Status.Phase = corev1.PodSucceeded
	labelled.Spec.Containers = nil
	for name, c := range map[string]struct {
		pod  *corev1.Pod
		want string
	}{
		"BestEffort":    {placedIn(corev1.PodQOSBestEffort, because("LimitRange")), ""},
		"ended":         {ended, ""},
		"only labelled": {labelled, ""},
		"a reason":      {placedIn(corev1.PodQOSBurstable, because("LimitRange")), "because a LimitRange"},
		"a name": {
			placedIn(corev1.PodQOSBurstable, because("ValidatingAdmissionPolicy a\x1b")),
			`ValidatingAdmissionPolicy "a\x1b" might`,
		},
		"by hand":          {placedIn(corev1.PodQOSBurstable, nil), "by hand"},
		"a new Kubernetes": {placedIn(corev1.PodQOSBurstable, because("")), "helm upgrade"},
	} {
		why, fix, borrows := BorrowsWeight(c.pod)
		if borrows != (c.want != "") || !strings.Contains(why+fix, c.want) {
			t.Errorf("%s: got %q and %q", name, why, fix)
		}
	}
}

func TestEachOfTheRewritesReasonsHasWords(t *testing.T) {
	step, err := os.ReadFile("../../deploy/chart/templates/rewrite/_qos.tpl")
	if err != nil {
		t.Fatal(err)
	}
	_, reasons, _ := strings.Cut(string(step), "name: qosRisk")
	reasons, _, _ = strings.Cut(reasons, "name: getsBestEffort")
	found := regexp.MustCompile(`'([A-Z]\w+)'`).FindAllStringSubmatch(reasons, -1)
	if len(found) == 0 {
		t.Error("the step gives no reason")
	}
	for _, match := range found {
		if weightReasons[match[1]].why == "" {
			t.Errorf("%s has none", match[1])
		}
	}
}

func TestOnlyTheRewritesInitContainerIsBlamedOnIt(t *testing.T) {
	for name, want := range map[string]bool{podtracker.QoSContainer: true, "own": false} {
		pod := placedIn(corev1.PodQOSBestEffort, nil)
		pod.Status.InitContainerStatuses = []corev1.ContainerStatus{
			{
				Name:  name,
				Image: "gleaner:dev",
				State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: "denied"}},
			},
		}
		if why, _, stuck := InitIsStuck(
			pod,
		); stuck != want ||
			stuck && !strings.Contains(why, `"gleaner:dev": ErrImagePull`) {
			t.Errorf("%s: got %q", name, why)
		}
	}
}
