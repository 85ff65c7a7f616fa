package podtracker

import (
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

func cpus(quantity string) corev1.ResourceList {
	if quantity == "" {
		return nil
	}
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(quantity)}
}

func container(name, request, limit string) corev1.Container {
	return corev1.Container{
		Name:      name,
		Resources: corev1.ResourceRequirements{Requests: cpus(request), Limits: cpus(limit)},
	}
}

func running(name, id string) corev1.ContainerStatus {
	return corev1.ContainerStatus{
		Name:        name,
		ContainerID: "containerd://" + id,
		State:       corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
	}
}

func ownedBy(kind string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{Kind: kind, Name: "owner", Controller: new(true)}}
}

func TestEveryKindOfContainer(t *testing.T) {
	pod, sidecar := newPod("job", ""), container("proxy", "100m", "200m")
	sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	pod.Spec.InitContainers = []corev1.Container{container("setup", "1", "1"), sidecar}
	pod.Spec.Containers = []corev1.Container{container("main", "500m", "2")}
	pod.Spec.EphemeralContainers = []corev1.EphemeralContainer{
		{EphemeralContainerCommon: corev1.EphemeralContainerCommon{Name: "debug"}},
	}
	pod.Status.InitContainerStatuses = []corev1.ContainerStatus{
		{Name: "setup", ContainerID: "containerd://exited"},
		running("proxy", "a"),
	}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{running("main", "b")}
	pod.Status.EphemeralContainerStatuses = []corev1.ContainerStatus{running("debug", "c")}

	got, want := convert(pod), []Container{
		{Name: "setup", Kind: Init, Request: 1000, Limit: 1000},
		{Name: "proxy", Kind: Sidecar, Request: 100, Limit: 200, Runtime: "containerd", ID: "a"},
		{Name: "main", Kind: Regular, Request: 500, Limit: 2000, Runtime: "containerd", ID: "b"},
		{Name: "debug", Kind: Ephemeral, Runtime: "containerd", ID: "c"},
	}
	if !reflect.DeepEqual(got.Containers, want) || !reflect.DeepEqual(got.Running(), want[1:]) || got.Request != 1000 ||
		got.Limit != 2200 {
		t.Errorf("got %+v", got)
	}
}

func TestAWatchedPodKeepsItsPortsAndSLO(t *testing.T) {
	pod := newPod("web", "")
	pod.Annotations = map[string]string{SLOPrefix + "port": "http", "other": "x"}
	pod.Spec.InitContainers = []corev1.Container{{Ports: []corev1.ContainerPort{{ContainerPort: 1}}}}
	pod.Spec.Containers[0].Ports = []corev1.ContainerPort{
		{Name: "http", ContainerPort: 80},
		{ContainerPort: 53, Protocol: corev1.ProtocolUDP},
	}
	if got := convert(pod); got.Ports != nil || got.SLO != nil {
		t.Errorf("unwatched: %+v", got)
	}
	pod.Labels[QoSLabel], pod.Spec.HostNetwork = "true", true
	if got := convert(
		pod,
	); !reflect.DeepEqual(got.Ports, []Port{{"http", 80}}) ||
		!reflect.DeepEqual(got.SLO, map[string]string{"port": "http"}) ||
		!got.HostNetwork {
		t.Errorf("watched: %+v", got)
	}
}

func TestWhatIsReadFromAPod(t *testing.T) {
	hash := map[string]string{configHashAnnotation: "9f86", corev1.MirrorPodAnnotationKey: "9f86"}
	holding := func(c corev1.PodConditionType) []corev1.PodCondition {
		return []corev1.PodCondition{{Type: c, Status: corev1.ConditionTrue}}
	}
	asking := func(name corev1.ResourceName) func(*corev1.Pod) {
		return func(p *corev1.Pod) {
			p.Spec.Containers[0].Resources.Limits = corev1.ResourceList{name: resource.MustParse("1")}
		}
	}
	for name, c := range map[string]struct {
		edit func(*corev1.Pod)
		want Pod
	}{
		"ready":     {func(p *corev1.Pod) { p.Status.Conditions = holding(corev1.PodReady) }, Pod{Ready: true}},
		"disrupted": {func(p *corev1.Pod) { p.Status.Conditions = holding(corev1.DisruptionTarget) }, Pod{Disrupted: true}},
		"terminating": {func(p *corev1.Pod) {
			p.Status.Conditions, p.DeletionTimestamp = holding(corev1.PodReady), &metav1.Time{}
		}, Pod{Terminating: true}},
		"static": {
			func(p *corev1.Pod) { p.Annotations, p.OwnerReferences = hash, ownedBy("Node") },
			Pod{CgroupID: "9f86"},
		},
		"posing as static": {func(p *corev1.Pod) { p.Annotations = hash }, Pod{}},
		"GPU":              {asking("nvidia.com/gpu"), Pod{Devices: true}},
		"our own resource": {asking("gleaner.dev/cpu"), Pod{}},
		"limited in part": {
			func(p *corev1.Pod) { p.Spec.Containers = append(p.Spec.Containers, container("b", "", "1")) },
			Pod{},
		},
		"pod-level limit": {
			func(p *corev1.Pod) { p.Spec.Resources = &corev1.ResourceRequirements{Limits: cpus("3")} },
			Pod{Limit: 3000},
		},
		"resize in progress": {
			func(p *corev1.Pod) { p.Status.Conditions = holding(corev1.PodResizeInProgress) },
			Pod{Resize: ResizeInProgress},
		},
		"resize deferred": {
			func(p *corev1.Pod) { p.Status.Conditions = holding(corev1.PodResizePending) },
			Pod{Resize: ResizePending},
		},
		"resize unseen": {
			func(p *corev1.Pod) { p.Generation, p.Status.ObservedGeneration = 2, 1 },
			Pod{Resize: ResizeUnseen},
		},
		"privileged": {func(p *corev1.Pod) {
			p.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{Privileged: new(true)}
		}, Pod{Privileged: true}},
	} {
		in := newPod("job", "")
		c.edit(in)
		p := convert(in)
		if c.want.CgroupID == "" {
			c.want.CgroupID = "job-1"
		}
		got := Pod{
			CgroupID:    p.CgroupID,
			Ready:       p.Ready,
			Terminating: p.Terminating,
			Disrupted:   p.Disrupted,
			Limit:       p.Limit,
			Resize:      p.Resize,
			Devices:     p.Devices,
			Privileged:  p.Privileged,
		}
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestClassification(t *testing.T) {
	rules := Rules{
		Selectors: []labels.Selector{labels.SelectorFromSet(labels.Set{"tier": "batch"})}, Namespaces: []string{"ci"},
		PriorityClasses: []string{"low"}, QoSBestEffort: true, ExcludeNamespaces: []string{"kube-system"},
		ExcludeSelectors: []labels.Selector{labels.SelectorFromSet(labels.Set{"role": "driver"})},
	}
	for _, c := range []struct {
		labels                     labels.Set
		namespace, priority, owner string
		qos                        corev1.PodQOSClass
		want                       string
	}{
		{want: "HP by default"},
		{labels: labels.Set{ClassLabel: "bE"}, want: "BE by label"},
		{labels: labels.Set{ClassLabel: "Best-Effort"}, namespace: "kube-system", owner: "DaemonSet", want: "BE by label"},
		{labels: labels.Set{ClassLabel: "hp"}, namespace: "ci", want: "HP by label"},
		{labels: labels.Set{ClassLabel: ""}, namespace: "ci", want: "HP by unknown label value"},
		{labels: labels.Set{"tier": "batch"}, want: "BE by selector tier=batch"},
		{namespace: "ci", owner: "Job", want: "BE by namespace"},
		{priority: "low", want: "BE by priority class"},
		{qos: corev1.PodQOSBestEffort, want: "BE by QoS class"},
		{namespace: "ci", owner: "DaemonSet", want: "HP by DaemonSet"},
		{namespace: "kube-system", priority: "low", want: "HP by excluded namespace"},
		{labels: labels.Set{"role": "driver"}, namespace: "ci", want: "HP by excluded selector"},
	} {
		pod := newPod("job", "")
		pod.Labels, pod.Namespace, pod.OwnerReferences = c.labels, c.namespace, ownedBy(c.owner)
		pod.Spec.PriorityClassName, pod.Status.QOSClass = c.priority, c.qos
		if class, rule := rules.classify(traitsOf(pod)); string(class)+" by "+rule != c.want {
			t.Errorf("%+v: got %s by %s", c, class, rule)
		}
	}
}

func TestAPodThatAsksForABatchResourceIsBEWhateverItsLabel(t *testing.T) {
	for _, label := range []labels.Set{nil, {ClassLabel: "HP"}, {ClassLabel: "gold"}} {
		for amount, want := range map[string]Class{"1": BE, "0": HP} {
			cpu, memory := newPod("job", ""), newPod("job", "")
			cpu.Spec.Containers = []corev1.Container{
				{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{BatchCPU: resource.MustParse(amount)}}},
			}
			memory.Spec.InitContainers = []corev1.Container{
				{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{BatchMemory: resource.MustParse(amount)}}},
			}
			for _, pod := range []*corev1.Pod{cpu, memory} {
				pod.Labels = label
				if got := (Rules{ExcludeNamespaces: []string{"*"}}).Describe(
					pod,
				); got.Class != want ||
					want == BE && !got.ClassIsFixed() {
					t.Errorf("with %v and a request of %s it is %s by %s", label, amount, got.Class, got.Rule)
				}
			}
		}
	}
}

func TestAnSLOLabelSparesNoPodOnBatchMemory(t *testing.T) {
	if (Pod{Class: BE, Watched: true}).Expendable() || !(Pod{Class: BE, Watched: true, BatchMemory: 1}).Expendable() {
		t.Error("only the one on batch memory may be killed")
	}
}

func TestAPodHasAMemoryLimitOnlyIfNothingInItCanRunWithout(t *testing.T) {
	limits := func(amount string) corev1.ResourceRequirements {
		return corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(amount)}}
	}
	limited, free := corev1.Container{Resources: limits("1Gi")}, corev1.Container{}
	for want, specs := range map[int64][]corev1.PodSpec{
		0: {
			{Containers: []corev1.Container{limited, free}},
			{Containers: []corev1.Container{limited}, InitContainers: []corev1.Container{free}},
		},
		2 << 30: {
			{Containers: []corev1.Container{limited, limited}},
			{Containers: []corev1.Container{limited}, Overhead: limits("1Gi").Limits},
		},
		1 << 30: {{Containers: []corev1.Container{limited}, InitContainers: []corev1.Container{{Name: QoSContainer}}}},
		3 << 30: {{Containers: []corev1.Container{limited, free}, Resources: new(limits("3Gi"))}},
	} {
		for _, spec := range specs {
			if got := convert(&corev1.Pod{Spec: spec}).MemoryLimit; int64(got) != want {
				t.Errorf("the limit is %v, not %d, of %+v", got, want, spec)
			}
		}
	}
}
