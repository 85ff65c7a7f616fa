package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/resource"
	"sigs.k8s.io/yaml"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

const (
	originalRequests = "gleaner.dev/original-requests"
	plainJob         = "containers: [{name: a, resources: {requests: {cpu: 500m, memory: 1Gi}, " +
		"limits: {cpu: 2, memory: 2Gi}}}]"
	plainJobMoved = "a: 0 0 500 1Gi"
	everyKind     = `initContainers: [{name: i, resources: {requests: {cpu: 3}}},
			{name: s, restartPolicy: Always, resources: {requests: {cpu: 50m, memory: 64Mi}}}],
		containers: [{name: a, resources: {requests: {cpu: 1, memory: 1Gi}}}, {name: b}]`
)

// rewriteCase is a pod, and what the API server makes of it.
type rewriteCase struct {
	name string
	// metadata and spec are the fields of each, in YAML's flow style. Without metadata the pod has the BE label.
	metadata, spec string
	// limits are those of a LimitRange. Several are joined by ";".
	limits string
	// want has each container's requests for cpu, memory, batch CPU and batch memory. It is empty for a pod that is left
	// alone.
	want string
	// record is the annotation, where that is of interest.
	record string
	// since is set if older releases refuse the pod as it is written.
	since node.Version
}

var rewriteCases = []rewriteCase{
	{name: "requests and limits", spec: plainJob, want: plainJobMoved, record: `{"a":{"cpu":"500m","memory":"1Gi"}}`},
	{name: "label be", metadata: "labels: {hyperpilot.io/wclass: be}", spec: plainJob, want: plainJobMoved},
	{
		name: "label Best-Effort", metadata: "labels: {hyperpilot.io/wclass: Best-Effort}, annotations: {a: b}",
		spec: plainJob, want: plainJobMoved,
	},
	{
		name: "limits alone", spec: "containers: [{name: a, resources: {limits: {cpu: 2, memory: 1G}}}]",
		want: "a: 0 0 2k 1G",
	},
	{
		name: "requests alone", spec: "containers: [{name: a, resources: {requests: {cpu: 290m, memory: 129M}}}]",
		want: "a: 0 0 290 129M",
	},
	{
		name: "nothing", spec: "containers: [{name: a}, {name: b}]", want: "a: 0 0 100 128Mi, b: - - - -",
		record: `{"a":{},"b":{}}`,
	},
	{
		name: "CPU alone", spec: "containers: [{name: a}, {name: b, resources: {requests: {cpu: 1}}}]",
		want: "a: - 0 - 128Mi, b: 0 - 1k -",
	},
	{
		name: "zero", spec: "containers: [{name: a, resources: {requests: {cpu: '0', memory: '0'}, limits: {cpu: 2}}}]",
		want: "a: 0 0 100 128Mi",
	},
	{
		name: "fractions", spec: "containers: [{name: a, resources: {requests: {cpu: 0.1, memory: 1.5Gi}}}]",
		want: "a: 0 0 100 1536Mi",
	},
	{
		name: "less than the unit", spec: "containers: [{name: a, resources: {requests: {cpu: 100u, memory: 0.1Gi}}}]",
		want: "a: 0 0 1 107374183",
	},
	{
		name: "exponents", spec: "containers: [{name: a, resources: {requests: {cpu: '1e-1', memory: '129e6'}}}]",
		want: "a: 0 0 100 129M",
	},
	{
		name: "bare and large", spec: "containers: [{name: a, resources: {requests: {cpu: '+192', memory: 2199023255553}}}]",
		want: "a: 0 0 192k 2199023255553",
	},
	{
		name: "a megabyte mistyped", spec: "containers: [{name: a, resources: {requests: {cpu: 1001m, memory: 100m}}}]",
		want: "a: 0 0 1001 1",
	},
	{
		name: "init containers and sidecars", spec: everyKind, want: "i: 0 - 3k -, s: 0 0 50 64Mi, a: 0 0 1k 1Gi, b: - - - -",
		record: `{"a":{"cpu":"1","memory":"1Gi"},"b":{},"i":{"cpu":"3"},"s":{"cpu":"50m","memory":"64Mi"}}`,
	},
	{
		name: "pod-level requests", spec: "resources: {requests: {cpu: 4, memory: 2Gi}}, " + everyKind,
		want: "(pod): 0 0 - -, i: 0 - 3k -, s: 0 0 50 64Mi, a: 0 0 3950 1984Mi, b: - - - -",
	},
	{
		name: "pod-level limits", spec: "resources: {limits: {cpu: 2, memory: 1Gi}}, containers: [{name: a}]",
		want: "(pod): 0 0 - -, a: 0 0 2k 1Gi", record: `{"a":{},"(pod)":{"cpu":"2","memory":"1Gi"}}`,
	},
	{
		name: "pod-level limits and a request", want: "(pod): 0 0 - -, a: 0 0 500 1Gi",
		spec: "resources: {limits: {cpu: 2, memory: 1Gi}}, containers: [{name: a, resources: {requests: {cpu: 500m}}}]",
	},
	{
		name: "a pod-level limit for CPU alone", want: "(pod): 0 0 - -, a: 0 0 1500 128Mi, b: - - - -",
		spec: "resources: {limits: {cpu: 1500m}}, containers: [{name: a}, {name: b}]",
	},
	{
		name: "an init container that is never restarted", want: "(pod): 0 0 - -, i: 0 - 1k -, a: 0 0 2k 1Gi",
		spec: `resources: {requests: {cpu: 2, memory: 1Gi}}, containers: [{name: a}],
			initContainers: [{name: i, restartPolicy: Never, resources: {requests: {cpu: 1}}}]`,
		since: node.Kubernetes137,
	},
	{
		name: "fractions of a byte that add up", want: "(pod): 0 0 - -, a: 0 0 100 107374183, b: - 0 - 107374183",
		spec: "resources: {limits: {memory: 1Gi}}, containers: [{name: a, resources: {requests: {memory: 0.1Gi}}}, " +
			"{name: b, resources: {requests: {memory: 0.1Gi}}}]",
	},
	{
		name: "both batch resources by hand", want: "a: - - 700 1Gi",
		spec: "containers: [{name: a, resources: {limits: {gleaner.dev/batch-cpu: 700, gleaner.dev/batch-memory: 1Gi}}}]",
	},
	{
		name: "a slot by hand", want: "a: 0 0 100 128Mi, b: - - - -",
		spec: "containers: [{name: a}, {name: b, resources: {limits: {gleaner.dev/batch-pods: 1}}}]",
	},
	{
		name:     "a record that is not JSON",
		metadata: `labels: {hyperpilot.io/wclass: BE}, annotations: {` + originalRequests + `: '{"a":{oops'}`,
		spec:     "containers: [{name: a, resources: {limits: {gleaner.dev/batch-cpu: 700}}}]", want: "a: - 0 700 128Mi",
		record: `{"a":{}}`,
	},
	{
		name: "other resources", want: "a: 0 0 1k 1Gi",
		spec: "containers: [{name: a, resources: {limits: {cpu: 1, memory: 1Gi, example.com/gpu: 1, hugepages-2Mi: 2Mi, " +
			"ephemeral-storage: 1Gi}}}]",
	},
	{
		name: "batch CPU by hand", want: "a: 10m 0 700 1Gi",
		spec: "containers: [{name: a, resources: {requests: {cpu: 10m, memory: 1Gi}, limits: {gleaner.dev/batch-cpu: 700}}}]",
	},
	{
		name:     "a record copied from another pod",
		metadata: `labels: {hyperpilot.io/wclass: BE}, annotations: {` + originalRequests + `: '{"a":{"cpu":"9"}}'}`,
		spec:     plainJob, want: plainJobMoved, record: `{"a":{"cpu":"500m","memory":"1Gi"}}`,
	},
	{
		name:     "a sidecar added later",
		metadata: `labels: {hyperpilot.io/wclass: BE}, annotations: {` + originalRequests + `: '{"a":{"cpu":"1"}}'}`,
		spec: `containers: [{name: proxy, resources: {requests: {cpu: 100m}}},
			{name: a, resources: {requests: {cpu: '0'},
				limits: {gleaner.dev/batch-cpu: 1000, gleaner.dev/batch-memory: 128Mi}}}]`,
		want: "proxy: 0 - 100 -, a: 0 - 1k 128Mi", record: `{"a":{"cpu":"1"},"proxy":{"cpu":"100m"}}`,
	},

	{name: "no label", metadata: "labels: {a: b}", spec: plainJob},
	{name: "HP", metadata: "labels: {hyperpilot.io/wclass: HP}", spec: plainJob},
	{name: "opted out", metadata: "labels: {hyperpilot.io/wclass: BE, gleaner.dev/reclaim: 'False'}", spec: plainJob},
	{name: "an unknown class", metadata: "labels: {hyperpilot.io/wclass: besteffort}", spec: plainJob},
	{name: "an SLO", metadata: "labels: {hyperpilot.io/wclass: BE, hyperpilot.io/qos: 'True'}", spec: plainJob},
	{
		name: "a DaemonSet's", spec: plainJob,
		metadata: "labels: {hyperpilot.io/wclass: BE}, " +
			"ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: d, uid: u, controller: true}]",
	},
	{name: "system-critical", spec: "priorityClassName: system-cluster-critical, " + plainJob},
	{name: "bound to a node", spec: "nodeName: some-node, " + plainJob},
	{name: "for Windows", spec: "os: {name: windows}, " + plainJob},
	{name: "selects Windows", spec: "nodeSelector: {kubernetes.io/os: windows}, " + plainJob},
	{name: "too large to count", spec: "containers: [{name: a, resources: {requests: {cpu: 9E}}}]"},

	{
		name: "defaults", limits: "{type: Container, defaultRequest: {cpu: 200m}, default: {memory: 512Mi}}",
		spec: "containers: [{name: a}]", want: "a: 0 0 200 512Mi",
	},
	{
		name: "a maximum", limits: "{type: Container, max: {cpu: 2}}, {type: PersistentVolumeClaim, min: {storage: 1Gi}}",
		spec: plainJob, want: plainJobMoved,
	},
	{
		name: "a minimum", limits: "{type: Container, min: {cpu: 10m, memory: 16Mi}}", spec: plainJob,
		want: "a: 10m 16Mi 500 1Gi",
	},
	{
		name: "a minimum and no request", limits: "{type: Container, min: {cpu: 250m}}",
		spec: "containers: [{name: a}, {name: b}]", want: "a: 250m 0 250 128Mi, b: 250m - 250 -",
	},
	{
		name: "a ratio", limits: "{type: Container, maxLimitRequestRatio: {cpu: 10, memory: 2}}", spec: plainJob,
		want: "a: 201m 1Gi 500 1Gi",
	},
	{
		name: "two LimitRanges",
		limits: "{type: Container, min: {cpu: 300m, memory: 1Mi}}; " +
			"{type: Container, maxLimitRequestRatio: {cpu: 10, memory: 4}}",
		spec: plainJob, want: "a: 300m 536870913 500 1Gi",
	},
	{
		name: "a pod's minimum", limits: "{type: Pod, min: {cpu: 100m}}", spec: everyKind,
		want: "i: 100m - 3k -, s: 50m 0 50 64Mi, a: 100m 0 1k 1Gi, b: - - - -",
	},
	{
		name: "a pod's ratio", limits: "{type: Pod, maxLimitRequestRatio: {cpu: 4}}", spec: plainJob,
		want: "a: 500m 0 500 1Gi",
	},
	{
		name: "pod-level requests and a minimum", limits: "{type: Container, min: {cpu: 100m}}",
		spec: "resources: {requests: {cpu: 2, memory: 1Gi}}, containers: [{name: a}]",
		want: "(pod): 2 0 - -, a: 100m 0 2k 1Gi",
	},
}

func (c rewriteCase) pod(r *rig.Rig) *corev1.Pod {
	pod := new(corev1.Pod)
	r.Must(yaml.UnmarshalStrict([]byte(strings.ReplaceAll(
		"{metadata: {name: p, "+cmp.Or(c.metadata, "labels: {hyperpilot.io/wclass: BE}")+"}, spec: {"+c.spec+"}}",
		"\t", " ")), pod))
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			containers[i].Image = "none"
		}
	}
	pod.Spec.AutomountServiceAccountToken = new(false)
	return pod
}

// tryPod returns a pod as the API server would store it.
func tryPod(r *rig.Rig, in string, pod *corev1.Pod) (*corev1.Pod, error) {
	pod = pod.DeepCopy()
	pod.Namespace, pod.UID, pod.ManagedFields = in, "", nil
	pod.Status = corev1.PodStatus{} // Kubernetes 1.34 would believe a copy's QoS class.
	return r.Client.CoreV1().Pods(in).Create(r.Ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
}

// requestsOf is empty for a pod that was not rewritten. It leaves out what only serves the pod's QoS class.
func requestsOf(pod *corev1.Pod) string {
	if _, rewritten := pod.Annotations[originalRequests]; !rewritten {
		return ""
	}
	pod = withoutTheQoSStep(pod)
	containers, lines := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), []string{}
	if whole := pod.Spec.Resources; whole != nil {
		containers = slices.Insert(containers, 0, corev1.Container{Name: "(pod)", Resources: *whole})
	}
	for _, c := range containers {
		line := c.Name + ":"
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, batchCPU, batchMemory} {
			if amount, has := c.Resources.Requests[name]; has {
				line += " " + amount.String()
			} else {
				line += " -"
			}
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, ", ")
}

// rangedNamespace makes a namespace that is opted in, with the LimitRanges of a case.
func rangedNamespace(r *rig.Rig, name, limits string) {
	_, err := r.Client.CoreV1().Namespaces().Create(r.Ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: name, Labels: map[string]string{"gleaner.dev/reclaim": "True"},
	}}, metav1.CreateOptions{})
	r.Must(err)
	r.Cleanup(func() { r.Must(r.Client.CoreV1().Namespaces().Delete(r.Ctx, name, metav1.DeleteOptions{})) })
	for items := range strings.SplitSeq(limits, ";") {
		limitRange := new(corev1.LimitRange)
		r.Must(yaml.UnmarshalStrict([]byte("{metadata: {generateName: range-}, spec: {limits: ["+items+"]}}"), limitRange))
		_, err = r.Client.CoreV1().LimitRanges(name).Create(r.Ctx, limitRange, metav1.CreateOptions{})
		r.Must(err)
	}
}

// theRewrite runs the table through the API server.
func theRewrite(r *rig.Rig) {
	installObjects(r, "--set=placement.enabled=true")
	temporaryNamespace(r, "cases")
	r.OptIn("cases")
	namespaces := map[string]string{"": "cases"}
	for i, c := range rewriteCases {
		if namespaces[c.limits] == "" {
			namespaces[c.limits] = fmt.Sprint("ranged-", i)
			rangedNamespace(r, namespaces[c.limits], c.limits)
		}
	}
	rangedNamespace(r, "last", "{type: Container, defaultRequest: {cpu: 77m}}")
	r.Eventually("the API server knows the LimitRanges", func() error {
		pod, err := tryPod(r, "last", rewriteCase{spec: "containers: [{name: a}]"}.pod(r))
		return cmp.Or(err, rig.Want(requestsOf(pod) == "a: 0 0 77 128Mi", "the pod has %q", requestsOf(pod)))
	})
	check := func(c rewriteCase, how string, in *corev1.Pod) *corev1.Pod {
		out, err := tryPod(r, namespaces[c.limits], in)
		expect(r, err == nil && requestsOf(out) == c.want,
			"%s, %s: the pod has %q, not %q: %v", c.name, how, requestsOf(out), c.want, err)
		return out
	}
	for _, c := range rewriteCases {
		if r.Kubernetes < c.since {
			continue
		}
		pod := check(c, "as written", c.pod(r))
		record := pod.Annotations[originalRequests]
		expect(r, c.want == "" || json.Valid([]byte(record)) && record == cmp.Or(c.record, record),
			"%s: the record is %s", c.name, record)
		expect(r, maps.Equal(pod.Labels, c.pod(r).Labels), "%s: its labels are %v", c.name, pod.Labels)
		if c.want != "" {
			slots := resource.PodRequests(pod, resource.PodResourcesOptions{})[podtracker.BatchPods]
			expect(r, slots.Value() == 1, "%s: it asks for %v slots", c.name, &slots)
			expect(r, pod.Spec.PriorityClassName == podtracker.PlacedPriorityClass,
				"%s: its class is %q", c.name, pod.Spec.PriorityClassName)
			expect(r, len(pod.Spec.TopologySpreadConstraints) == 1,
				"%s: it spreads by %v", c.name, pod.Spec.TopologySpreadConstraints)
		}
		again := check(c, "a second time", pod)
		for _, p := range []*corev1.Pod{pod, again} { // A copy's init container gets defaults, before it is made anew.
			delete(p.Annotations, "kubernetes.io/limit-ranger")
		}
		expect(r, equality.Semantic.DeepEqual(again.Spec, pod.Spec) && maps.Equal(again.Annotations, pod.Annotations),
			"%s: a second time gives %v", c.name, again)

		if c.limits == "" {
			untouched, err := tryPod(r, "default", c.pod(r))
			r.Must(err)
			expect(r, equality.Semantic.DeepEqual(withoutTheRewrite(untouched), withoutTheRewrite(pod)),
				"%s: more changed than should: %v", c.name, pod)
			expect(r, c.want != "" || equality.Semantic.DeepEqual(untouched.Spec, pod.Spec),
				"%s: it was rewritten in part: %v", c.name, pod)
			expect(r, equality.Semantic.DeepEqual(untouched.Annotations, c.pod(r).Annotations),
				"%s: it was rewritten in a namespace that is not opted in", c.name)
		} else if strings.Contains(c.spec, "limits") { // It takes no default from its LimitRange.
			moved, err := tryPod(r, "cases", c.pod(r))
			r.Must(err)
			check(c, "copied from a namespace without a LimitRange", moved)
		}
	}
}

// installRewrite applies the plain manifest, unless it is there. It stays.
func installRewrite(r *rig.Rig) {
	policy := r.Kube("get", "mutatingadmissionpolicy", "gleaner-placement", "--ignore-not-found", "-o=name")
	if !strings.Contains(policy, "/gleaner-placement") {
		_, err := r.Kubectl(r.Ctx, r.ManifestText("placement.yaml"), "apply", "-f", "-")
		r.Must(err)
	}
}

// rewritingNamespace installs the rewrite, and makes a namespace in which it acts.
func rewritingNamespace(r *rig.Rig, name string) {
	installRewrite(r)
	teamNamespace(r, name)
	r.OptIn(name)
}

// optedOut returns a copy of a pod that the rewrite leaves alone.
func optedOut(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	pod.Labels["gleaner.dev/reclaim"] = "false"
	return pod
}

// largePodIsRewritten guards the API server's limit on the cost of an expression, beyond which the rewrite would fail
// open.
func largePodIsRewritten(r *rig.Rig) {
	const containers, variables = 40, 150
	rewritingNamespace(r, "large")
	env := strings.Repeat("{name: PLAIN, value: text}, ",
		variables) + "{name: MEMORY, valueFrom: {resourceFieldRef: {resource: requests.memory}}}"
	var list []string
	for i := range containers {
		list = append(list, fmt.Sprintf("{name: c%d, resources: {requests: {cpu: 10m, memory: 1k}}, env: [%s]}", i, env))
	}
	pod, err := tryPod(r, "large", rewriteCase{spec: "containers: [" + strings.Join(list, ", ") + "]"}.pod(r))
	r.Must(err)
	expect(r, strings.Count(requestsOf(pod), ": 0 0 10 1k") == containers, "the pod has %q", requestsOf(pod))
	last := pod.Spec.Containers[containers-1].Env[variables]
	expect(r, last.Value == "1000", "its last variable is %v", last)
}

// withoutTheRewrite returns a pod's spec without what the rewrite may change.
func withoutTheRewrite(pod *corev1.Pod) *corev1.PodSpec {
	spec := &withoutTheQoSStep(pod).Spec
	spec.PriorityClassName, spec.Priority, spec.PreemptionPolicy = "", nil, nil
	spec.TopologySpreadConstraints = nil
	lists := []*corev1.ResourceRequirements{cmp.Or(spec.Resources, new(corev1.ResourceRequirements))}
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			lists = append(lists, &containers[i].Resources)
		}
	}
	for _, resources := range lists {
		for _, name := range []corev1.ResourceName{
			corev1.ResourceCPU, corev1.ResourceMemory, batchCPU, batchMemory, podtracker.BatchPods,
		} {
			delete(resources.Requests, name)
		}
		delete(resources.Requests, corev1.ResourceEphemeralStorage) // rewrittenSpace looks at that.
		delete(resources.Limits, batchCPU)
		delete(resources.Limits, batchMemory)
		delete(resources.Limits, podtracker.BatchPods)
	}
	return spec
}
