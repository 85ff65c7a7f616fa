package e2e

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/test/rig"
)

// verdictCase is a pod that Kubernetes admits or refuses alike, with the rewrite and without it.
type verdictCase struct {
	name, spec string
	// rule is a LimitRange or a ResourceQuota of the pod's namespace.
	rule string
	// refusal is a part of the error. It is empty for a pod that is admitted.
	refusal string
	// want is as in rewriteCase. ownClass is set if the pod keeps its priority class.
	want     string
	ownClass bool
}

func rangeRule(limits string) string { return "kind: LimitRange, spec: {limits: [" + limits + "]}" }

func quotaRule(spec string) string { return "kind: ResourceQuota, spec: {" + spec + "}" }

// noPodOfClass is a quota that refuses each pod whose priority class it matches.
func noPodOfClass(expression string) string {
	return quotaRule("hard: {pods: 0}, scopeSelector: {matchExpressions: [{scopeName: PriorityClass, " +
		expression + "}]}")
}

func withResources(resources string) string {
	return "containers: [{name: a, resources: {" + resources + "}}]"
}

const (
	aboveLimit  = "must be less than or equal to"
	overQuota   = "exceeded quota"
	urgentJob   = "priorityClassName: urgent, " + plainJob
	noResources = "containers: [{name: a}]"
	cpuRequest  = "containers: [{name: a, resources: {requests: {cpu: 1}}}]"
)

var (
	noBestEffortPod     = quotaRule("hard: {pods: 0}, scopes: [BestEffort]")
	onlyBestEffortPods  = quotaRule("hard: {pods: 0}, scopes: [NotBestEffort]")
	quotaOnRequests     = quotaRule("hard: {requests.cpu: 8, memory: 8Gi}")
	minimumForContainer = rangeRule("{type: Container, min: {cpu: 600m}}")
)

var verdictCases = []verdictCase{
	{name: "CPU above its limit", spec: withResources("requests: {cpu: 1001m}, limits: {cpu: 1}"), refusal: aboveLimit},
	{
		name: "memory above its limit", spec: withResources("requests: {memory: 1Gi}, limits: {memory: 1G}"),
		refusal: aboveLimit,
	},
	{
		name:    "an init container above its limit",
		spec:    "initContainers: [{name: i, resources: {requests: {cpu: 2}, limits: {cpu: 1}}}], " + plainJob,
		refusal: aboveLimit,
	},
	{name: "a negative request", spec: withResources("requests: {cpu: -1m}"), refusal: "greater than or equal to 0"},
	{
		name: "a pod above its limit", spec: "resources: {requests: {cpu: 2}, limits: {cpu: 1}}, " + noResources,
		refusal: aboveLimit,
	},
	{
		name: "containers above the pod's limit", spec: "resources: {limits: {cpu: 500m}}, " + cpuRequest,
		refusal: aboveLimit,
	},
	{
		name: "an init container above the pod's request", spec: "resources: {requests: {cpu: 2}}, " + everyKind,
		refusal: "aggregate container requests",
	},
	{
		name: "huge pages alone", spec: withResources("limits: {hugepages-2Mi: 2Mi}"),
		refusal: "HugePages require cpu or memory",
	},
	{name: "an unknown priority class", spec: "priorityClassName: unknown, " + plainJob, refusal: "no PriorityClass"},
	{name: "a priority without a class", spec: "priority: 7, " + plainJob, refusal: "must not be provided"},
	{
		name: "a wrong divisor", refusal: "only divisor's values",
		spec: "containers: [{name: a, env: [{name: A, valueFrom: {resourceFieldRef: {resource: requests.cpu, " +
			"divisor: 1Mi}}}]}]",
	},
	{
		name: "a variable with a value and a reference", refusal: "may not be specified when",
		spec: "containers: [{name: a, env: [{name: A, value: '0', " +
			"valueFrom: {resourceFieldRef: {resource: requests.cpu}}}]}]",
	},
	{
		name: "a file that names no container", refusal: "containerName: Required",
		spec: "volumes: [{name: v, downwardAPI: {items: [{path: a, resourceFieldRef: {resource: requests.cpu}}]}}], " +
			plainJob,
	},

	{
		name: "above a default limit", rule: rangeRule("{type: Container, default: {cpu: 500m}}"), spec: cpuRequest,
		refusal: aboveLimit,
	},
	{
		name: "at a default limit", rule: rangeRule("{type: Container, default: {cpu: 1}}"), spec: cpuRequest,
		want: "a: 0 0 1k 128Mi",
	},
	{
		name: "above a maximum", rule: rangeRule("{type: Container, max: {cpu: 500m}}"), spec: cpuRequest,
		refusal: aboveLimit,
	},
	{name: "below a minimum", rule: minimumForContainer, spec: plainJob, refusal: "but request is 500m"},
	{
		name: "zero, below a minimum", rule: minimumForContainer, spec: withResources("requests: {cpu: '0'}"),
		refusal: "but request is 0",
	},
	{
		name: "beyond a ratio", rule: rangeRule("{type: Container, maxLimitRequestRatio: {cpu: 3.5}}"), spec: plainJob,
		refusal: "provided ratio is 4",
	},
	{
		name: "below a pod's minimum", rule: rangeRule("{type: Pod, min: {cpu: 50m}}"), spec: noResources,
		refusal: "No request is specified",
	},
	{
		name: "beyond a pod's ratio", rule: rangeRule("{type: Pod, maxLimitRequestRatio: {memory: 1.5}}"), spec: plainJob,
		refusal: "provided ratio is 2",
	},
	{
		name: "above a pod's maximum", rule: rangeRule("{type: Pod, max: {cpu: 2}}"), refusal: "but request is 2500m",
		spec: "containers: [{name: a, resources: {limits: {cpu: 1}}}, {name: b, resources: {requests: {cpu: 1500m}}}]",
	},
	{
		name: "pod-level limits and a pod's minimum", rule: rangeRule("{type: Pod, min: {cpu: 50m}}"),
		spec: "resources: {limits: {cpu: 2, memory: 1Gi}}, " + noResources, want: "(pod): 2 0 - -, a: - 0 2k 1Gi",
	},

	{name: "BestEffort, and no requests", rule: noBestEffortPod, spec: noResources, refusal: overQuota},
	{name: "BestEffort, and a request", rule: noBestEffortPod, spec: cpuRequest, want: "a: 0 1 1k 128Mi"},
	{
		name: "BestEffort, and a second container's request", rule: noBestEffortPod, want: "a: - 1 - -, b: 0 0 1k 1Gi",
		spec: "containers: [{name: a}, {name: b, resources: {requests: {cpu: 1, memory: 1Gi}}}]",
	},
	{
		name: "BestEffort, and a pod-level request", rule: noBestEffortPod,
		spec: "resources: {requests: {cpu: 1}}, " + noResources, want: "(pod): 0 1 - -, a: 0 1 1k 128Mi",
	},
	{
		name: "a pod-level request of no memory", rule: quotaRule("hard: {pods: 9}, scopes: [NotBestEffort]"), ownClass: true,
		spec: "resources: {requests: {memory: '0'}}, " + cpuRequest,
	},
	{name: "NotBestEffort, and no requests", rule: onlyBestEffortPods, spec: noResources, want: "a: 0 0 100 128Mi"},
	{name: "NotBestEffort, and a request", rule: onlyBestEffortPods, spec: cpuRequest, refusal: overQuota},
	{
		name: "NotBestEffort, and a pod-level request", rule: onlyBestEffortPods,
		spec: "resources: {requests: {memory: 1Gi}}, " + noResources, refusal: overQuota,
	},
	{
		name: "NotBestEffort by a selector", spec: cpuRequest, refusal: overQuota,
		rule: quotaRule("hard: {pods: 0}, scopeSelector: {matchExpressions: [{scopeName: NotBestEffort, operator: Exists}]}"),
	},
	{
		name: "NotBestEffort, and a demanded request",
		rule: quotaRule("hard: {requests.memory: 8Gi}, scopes: [NotBestEffort]"), spec: cpuRequest,
		refusal: "must specify requests.memory",
	},
	{name: "no demanded request", rule: quotaOnRequests, spec: noResources, refusal: "must specify"},
	{name: "one of two demanded requests", rule: quotaOnRequests, spec: cpuRequest, refusal: "must specify memory"},
	{name: "both demanded requests", rule: quotaOnRequests, spec: plainJob, want: plainJobMoved},
	{
		name: "a demand on other pods", rule: quotaRule("hard: {requests.cpu: 8}, scopes: [Terminating]"), spec: noResources,
		want: "a: - 0 100 128Mi",
	},

	{
		name: "in a counted class", rule: noPodOfClass("operator: In, values: [other, urgent]"), spec: urgentJob,
		refusal: overQuota,
	},
	{
		name: "outside a counted class", rule: noPodOfClass("operator: In, values: [other, urgent]"), spec: plainJob,
		want: plainJobMoved,
	},
	{
		name: "in the only class allowed", rule: noPodOfClass("operator: NotIn, values: [urgent]"), spec: urgentJob,
		want: plainJobMoved, ownClass: true,
	},
	{
		name: "outside the only class allowed", rule: noPodOfClass("operator: NotIn, values: [urgent]"), spec: plainJob,
		refusal: overQuota,
	},
	{
		name: "no class, where none is allowed", rule: noPodOfClass("operator: Exists"), spec: plainJob, want: plainJobMoved,
		ownClass: true,
	},
	{name: "a class, where none is allowed", rule: noPodOfClass("operator: Exists"), spec: urgentJob, refusal: overQuota},
	{
		name: "no class, under the plain scope", rule: quotaRule("hard: {pods: 0}, scopes: [PriorityClass]"), spec: plainJob,
		want: plainJobMoved, ownClass: true,
	},
	{
		name: "no class, where one is demanded", rule: noPodOfClass("operator: DoesNotExist"), spec: plainJob,
		refusal: overQuota,
	},
	{
		name: "a class, where one is demanded", rule: noPodOfClass("operator: DoesNotExist"), spec: urgentJob,
		want: plainJobMoved,
	},
	{
		name: "a quota that allows Gleaner's class too",
		rule: noPodOfClass("operator: NotIn, values: [urgent, gleaner-best-effort]"), spec: urgentJob, want: plainJobMoved,
	},
}

// priorityClass makes one until the test ends, and waits until the API server knows it.
func priorityClass(r *rig.Rig, name string, value int) {
	applyYAML(r, fmt.Sprintf(
		"---\n{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: %s}, value: %d}", name, value))
	r.Eventually("a pod can have the class "+name, func() error {
		_, err := tryPod(r, "default", rewriteCase{spec: "priorityClassName: " + name + ", " + noResources}.pod(r))
		return err
	})
}

// ruledNamespaces makes a namespace that is opted in for each rule. It returns their names, by rule.
func ruledNamespaces(r *rig.Rig, prefix string, rules ...string) map[string]string {
	names := map[string]string{}
	var objects strings.Builder
	for _, rule := range rules {
		if names[rule] != "" {
			continue
		}
		name := fmt.Sprint(prefix, "-", len(names))
		names[rule] = name
		fmt.Fprintf(&objects,
			"---\n{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {gleaner.dev/reclaim: 'true'}}}\n", name)
		if rule != "" {
			fmt.Fprintf(&objects, "---\n{apiVersion: v1, metadata: {name: rule, namespace: %s}, %s}\n", name, rule)
		}
		r.Cleanup(func() { r.Must(r.Client.CoreV1().Namespaces().Delete(r.Ctx, name, metav1.DeleteOptions{})) })
	}
	_, err := r.Kubectl(r.Ctx, objects.String(), "create", "-f", "-")
	r.Must(err)
	for _, name := range names {
		r.Eventually("the namespace "+name+" is ready", func() error {
			_, accountErr := r.Client.CoreV1().ServiceAccounts(name).Get(r.Ctx, "default", metav1.GetOptions{})
			quotas, err := r.Client.CoreV1().ResourceQuotas(name).List(r.Ctx, metav1.ListOptions{})
			return cmp.Or(accountErr, err,
				rig.Want(len(quotas.Items) == 0 || len(quotas.Items[0].Status.Used) > 0, "its quota is not counted yet"))
		})
	}
	return names
}

// rewriteChangesNoVerdict asks the API server about each pod twice, once with the opt-out label.
func rewriteChangesNoVerdict(r *rig.Rig) {
	rewritingNamespace(r, "verdicts")
	var rules []string
	for _, c := range verdictCases {
		rules = append(rules, c.rule)
	}
	namespaces := ruledNamespaces(r, "verdicts", rules...)
	priorityClass(r, "urgent", 1000)
	for _, c := range verdictCases {
		written := rewriteCase{spec: c.spec}.pod(r)
		_, ordinaryErr := tryPod(r, namespaces[c.rule], optedOut(written))
		pod, err := tryPod(r, namespaces[c.rule], written)
		if c.refusal != "" {
			expect(r, strings.Contains(fmt.Sprint(ordinaryErr), c.refusal),
				"%s: without the rewrite it gets %v", c.name, ordinaryErr)
			expect(r, fmt.Sprint(err) == fmt.Sprint(ordinaryErr),
				"%s: it gets %v, and without the rewrite %v", c.name, err, ordinaryErr)
			continue
		}
		expect(r, ordinaryErr == nil, "%s: without the rewrite it gets %v", c.name, ordinaryErr)
		expect(r, err == nil && requestsOf(pod) == c.want,
			"%s: the pod has %q, not %q: %v", c.name, requestsOf(pod), c.want, err)
		expect(r, (pod.Spec.PriorityClassName != podtracker.PlacedPriorityClass) == c.ownClass,
			"%s: its class is %q", c.name, pod.Spec.PriorityClassName)
	}

	full := rewriteCase{spec: plainJob}.pod(r)
	full.Annotations = map[string]string{"a": strings.Repeat("a", 256<<10-1)}
	_, err := tryPod(r, "verdicts", full)
	expect(r, err == nil, "a pod with no room for another annotation gets %v", err)
}

func priorityOf(pod *corev1.Pod) string {
	if pod.Spec.Priority == nil || pod.Spec.PreemptionPolicy == nil {
		return "none"
	}
	return fmt.Sprint(pod.Spec.PriorityClassName, " ", *pod.Spec.Priority, " ", *pod.Spec.PreemptionPolicy, ", was ",
		pod.Annotations[podtracker.OriginalPriorityAnnotation])
}

func rewrittenPriority(r *rig.Rig) {
	const placed = "gleaner-best-effort -1000000 Never, was "
	rewritingNamespace(r, "ranked")
	priorityClass(r, "urgent", 1000)
	priorityClass(r, "lower-still", -2_000_000)
	check := func(class, want string) {
		pod, err := tryPod(r, "ranked", rewriteCase{
			metadata: "labels: {hyperpilot.io/wclass: BE}, annotations: {gleaner.dev/original-priority: '999999'}",
			spec:     "priorityClassName: '" + class + "', " + plainJob,
		}.pod(r))
		expect(r, err == nil && priorityOf(pod) == want,
			"with the class %q the pod has %s, not %s: %v", class, priorityOf(pod), want, err)
	}
	check("", placed+"0")
	check("urgent", placed+"1000")
	check("gleaner-best-effort", placed+"-1000000")
	check("lower-still", "lower-still -2000000 PreemptLowerPriority, was -2000000")

	class := r.Kube("get", "priorityclass", podtracker.PlacedPriorityClass, "-o=json")
	r.Kube("delete", "priorityclass", podtracker.PlacedPriorityClass)
	r.Cleanup(func() {
		_, err := r.Kubectl(r.Ctx, class, "create", "-f", "-")
		r.Must(err)
	})
	r.Eventually("the API server misses the class", func() error {
		_, err := tryPod(r, "default", rewriteCase{spec: "priorityClassName: gleaner-best-effort, " + plainJob}.pod(r))
		return rig.Want(strings.Contains(fmt.Sprint(err), "no PriorityClass"), "a pod that names it gets %v", err)
	})
	check("", placed+"0")
	check("urgent", placed+"1000")
}
