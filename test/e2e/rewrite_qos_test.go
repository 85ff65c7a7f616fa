package e2e

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/test/rig"
)

const (
	borrowsWeight = "gleaner.dev/borrows-weight"
	qosLabel      = "gleaner.dev/best-effort-qos"

	// These are results of qosOf.
	bestEffort         = "BestEffort"
	bestEffortWithInit = "BestEffort, with an init container"
)

// qosOf describes a pod's QoS class, and how it came by it.
func qosOf(pod *corev1.Pod) string {
	text := string(pod.Status.QOSClass)
	if slices.ContainsFunc(pod.Spec.InitContainers, isQoSContainer) {
		text += ", with an init container"
	}
	if reason, has := pod.Annotations[borrowsWeight]; has {
		text += ": " + reason
	}
	return text
}

func isQoSContainer(c corev1.Container) bool { return c.Name == podtracker.QoSContainer }

// withoutTheQoSStep returns a copy of a pod without the init container and the pod-level requests that the rewrite has
// added.
func withoutTheQoSStep(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	pod.Spec.InitContainers = slices.DeleteFunc(pod.Spec.InitContainers, isQoSContainer)
	record, whole := pod.Annotations[originalRequests], pod.Spec.Resources
	if record != "" && !strings.Contains(record, "(pod)") && whole != nil && whole.Limits.Cpu().IsZero() &&
		whole.Limits.Memory().IsZero() {
		pod.Spec.Resources = nil
	}
	return pod
}

func hasQoS(r *rig.Rig, in string, pod *corev1.Pod, want string) func() error {
	return func() error {
		stored, err := tryPod(r, in, pod)
		return cmp.Or(err, rig.Want(qosOf(stored) == want, "it is %s, and not %s", qosOf(stored), want))
	}
}

// qosCases are for the plain manifest, which adds the init container on every Kubernetes.
var qosCases = []struct{ name, rule, labels, spec, want string }{
	{name: "requests and limits", spec: plainJob, want: bestEffortWithInit},
	{name: "a limit on memory", spec: withResources("limits: {memory: 1Gi}"), want: bestEffortWithInit},
	{name: "a limit on CPU", spec: withResources("limits: {cpu: 1}"), want: bestEffortWithInit},
	{name: "no limits", spec: cpuRequest, want: bestEffort},
	{name: "a container without limits", spec: "initContainers: [{name: i}], " + plainJob, want: bestEffort},
	{
		name: "a sidecar with limits",
		spec: "initContainers: [{name: s, restartPolicy: Always, resources: {limits: {cpu: 1}}}], " + plainJob,
		want: bestEffortWithInit,
	},
	{
		name: "a limit each",
		spec: "containers: [{name: a, resources: {limits: {cpu: 1}}}, {name: b, resources: {limits: {memory: 1Gi}}}]",
		want: bestEffort,
	},
	{
		name: "a GPU and huge pages", spec: withResources("limits: {cpu: 1, example.com/gpu: 1, hugepages-2Mi: 2Mi}"),
		want: bestEffortWithInit,
	},
	{
		name: "an image without a tag",
		spec: "containers: [{name: a, imagePullPolicy: Always, resources: {limits: {cpu: 1}}}]", want: bestEffortWithInit,
	},
	{name: "pod-level requests", spec: "resources: {requests: {cpu: 1}}, " + plainJob, want: bestEffortWithInit},
	{name: "a pod-level limit", spec: "resources: {limits: {memory: 4Gi}}, " + plainJob, want: "Burstable: PodLevelLimit"},
	{
		name: "a request by hand", spec: withResources("requests: {cpu: 10m}, limits: {gleaner.dev/batch-cpu: 700}"),
		want: "Burstable: OwnRequest",
	},
	{name: "a RuntimeClass", spec: "runtimeClassName: sandboxed, " + plainJob, want: "Burstable: RuntimeClass"},
	{name: "opted out", labels: qosLabel + ": 'False'", spec: plainJob, want: "Burstable: OptedOut"},

	{
		name: "default limits", rule: rangeRule("{type: Container, default: {cpu: 1, memory: 1Gi}}"), spec: noResources,
		want: bestEffortWithInit,
	},
	{name: "a pod's maximum", rule: rangeRule("{type: Pod, max: {cpu: 4}}"), spec: plainJob, want: bestEffortWithInit},
	{
		name: "a maximum", rule: rangeRule("{type: Container, max: {cpu: 4}}"), spec: plainJob, want: "Burstable: LimitRange",
	},
	{
		name: "a maximum of disk space", rule: rangeRule("{type: Container, max: {ephemeral-storage: 1Gi}}"), spec: plainJob,
		want: "Burstable: LimitRange",
	},
	{
		name: "a minimum", rule: rangeRule("{type: Container, min: {memory: 1Mi}}"), labels: qosLabel + ": 'true'",
		spec: plainJob, want: "Burstable: LimitRange",
	},
	{
		name: "a quota on requests and limits",
		rule: quotaRule("hard: {requests.cpu: 8, limits.cpu: 8, limits.memory: 8Gi}"), spec: plainJob,
		want: bestEffortWithInit,
	},
	{
		name: "a quota on other pods", rule: quotaRule("hard: {limits.cpu: 8}, scopes: [Terminating]"),
		spec: withResources("limits: {memory: 1Gi}"), want: "Burstable: QuotaDemand",
	},
	{
		name: "a quota on BestEffort pods", rule: noBestEffortPod,
		spec: withResources("requests: {cpu: '0'}, limits: {cpu: 1}"), want: "Burstable: QuotaScope",
	},
}

func rewrittenQoS(r *rig.Rig) {
	rewritingNamespace(r, "classed")
	applyYAML(r, "---\n{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: sandboxed}, handler: runsc}")
	var rules []string
	for _, c := range qosCases {
		rules = append(rules, c.rule)
	}
	namespaces := ruledNamespaces(r, "classed", rules...)
	placed, err := tryPod(r, "classed", rewriteCase{spec: plainJob}.pod(r))
	r.Must(err)
	for _, c := range qosCases {
		written := rewriteCase{metadata: "labels: {hyperpilot.io/wclass: BE, " + c.labels + "}", spec: c.spec}.pod(r)
		pod, err := tryPod(r, namespaces[c.rule], written)
		expect(r, err == nil && qosOf(pod) == c.want, "%s: it is %s, and not %s: %v", c.name, qosOf(pod), c.want, err)
		for _, init := range pod.Spec.InitContainers {
			expect(r, !isQoSContainer(init) || init.ImagePullPolicy == corev1.PullIfNotPresent,
				"%s: its init container is %v", c.name, init)
		}
		if c.rule != "" && c.spec == plainJob {
			err := hasQoS(r, namespaces[c.rule], placed, c.want)()
			expect(r, err == nil, "%s, for a copy from another namespace: %v", c.name, err)
		}
	}

	volumes := "volumes: [{name: a, emptyDir: {medium: Memory}}, " +
		"{name: b, emptyDir: {medium: Memory, sizeLimit: 5Mi}}, {name: c, emptyDir: {}}], "
	for containers, want := range map[string]string{
		"initContainers: [{name: s, restartPolicy: Always, resources: {limits: {memory: 1Gi}}}], " +
			plainJob: "3Gi 5Mi <nil> ",
		"initContainers: [{name: i, resources: {limits: {memory: 5Gi}}}], " +
			plainJob: "5Gi 5Mi <nil> ",
		withResources("limits: {cpu: 1}"): "<nil> 5Mi <nil> ",
	} {
		pod, err := tryPod(r, "classed", rewriteCase{spec: volumes + containers}.pod(r))
		r.Must(err)
		sizes := ""
		for _, volume := range pod.Spec.Volumes {
			sizes += volume.EmptyDir.SizeLimit.String() + " "
		}
		expect(r, sizes == want, "with %s the volumes hold %s", containers, sizes)
	}

	r.Kube("label", "namespace", "classed", "pod-security.kubernetes.io/enforce=restricted")
	r.Eventually("Pod Security is in force", func() error {
		_, err := tryPod(r, "classed", rewriteCase{spec: plainJob}.pod(r))
		return rig.Want(strings.Contains(fmt.Sprint(err), "violates PodSecurity"), "a careless pod gets %v", err)
	})
	const confined, ownUser = "allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}",
		"runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}"
	for _, spec := range []string{
		"securityContext: {" + ownUser + "}, containers: [{name: a, resources: {limits: {cpu: 1}}, securityContext: {" +
			confined + "}}]",
		"containers: [{name: a, resources: {limits: {cpu: 1}}, securityContext: {" + confined + ", " + ownUser + "}}]",
	} {
		r.Must(hasQoS(r, "classed", rewriteCase{spec: spec}.pod(r), bestEffortWithInit)())
	}
}

// validatingPolicy judges the pods that have the label policy=NAME, until the test ends.
func validatingPolicy(r *rig.Rig, name, expression string) {
	applyYAML(r, fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {policy: %[1]s}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  validations: [{expression: %[2]q}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}`, name, expression))
}

// qosUnderLaterChecks shows that each check does refuse the BestEffort pod, and that the pod is made all the same.
func qosUnderLaterChecks(r *rig.Rig) {
	rewritingNamespace(r, "checked")
	configure := startWebhooks(r)
	configure("ValidatingWebhookConfiguration", "limits",
		"namespaceSelector: {matchExpressions: [{key: exempt, operator: NotIn, values: ['yes']}]}", "limits")
	configure("MutatingWebhookConfiguration", "again", "reinvocationPolicy: IfNeeded", "autoscaler")
	configure("MutatingWebhookConfiguration", "once", "", "annotations")
	validatingPolicy(r, "limits",
		"(object.spec.containers + object.spec.?initContainers.orValue([])).all(c, has(c.resources.limits))")
	validatingPolicy(r, "class", "object.status.qosClass != 'BestEffort'")
	validatingPolicy(r, "names", "object.spec.containers.all(c, c.name == 'a')")
	labelled := func(labels string) *corev1.Pod {
		return rewriteCase{metadata: "labels: {hyperpilot.io/wclass: BE, " + labels + "}", spec: plainJob}.pod(r)
	}
	for label, c := range map[string]struct{ reason, refusal string }{
		"webhook: limits":     {"ValidatingWebhookConfiguration limits", `"limits.example.com" denied`},
		"webhook: autoscaler": {"MutatingWebhookConfiguration again", "aggregate container requests"},
		"policy: limits":      {"ValidatingAdmissionPolicy limits", "ValidatingAdmissionPolicy 'limits'"},
		"policy: class":       {"ValidatingAdmissionPolicy class", "ValidatingAdmissionPolicy 'class'"},
	} {
		r.Eventually("a pod that is vouched for is refused, with "+label, func() error {
			_, err := tryPod(r, "checked", labelled(label+", "+qosLabel+": 'true'"))
			return rig.Want(strings.Contains(fmt.Sprint(err), c.refusal), "it gets %v", err)
		})
		r.Must(hasQoS(r, "checked", labelled(label), "Burstable: "+c.reason)())
	}
	for _, label := range []string{"", "policy: names", "webhook: annotations"} {
		r.Must(hasQoS(r, "checked", labelled(label), bestEffortWithInit)())
	}

	held := labelled("webhook: limits")
	held.Name, held.Spec.SchedulerName = "held", "none"
	_, err := r.Client.CoreV1().Pods("checked").Create(r.Ctx, held, metav1.CreateOptions{})
	r.Must(err)
	const told = `borrows CPU weight from services.* the validating webhook "limits" might refuse it.*\n +Fix: .*` +
		qosLabel
	r.Must(prints(r, plugin(r, "explain", "-n", "checked", held.Name), true, `^Class: +it `+told))
	// The doctor fails, since no agent runs here.
	r.Must(prints(r, plugin(r, "doctor"), false, `^placement +warn +a placed pod `+told))

	r.Kube("label", "namespace", "checked", "exempt=yes")
	r.Eventually("a webhook for other namespaces does not count",
		hasQoS(r, "checked", labelled("webhook: limits"), bestEffortWithInit))
	r.Kube("label", "namespace", "checked", qosLabel+"=false")
	r.Eventually("a namespace opts out", hasQoS(r, "checked", labelled(""), "Burstable: OptedOut"))
	r.Must(hasQoS(r, "checked", labelled(qosLabel+": 'true'"), bestEffortWithInit)())
}

// initContainerIsPulledToo needs the admission plugin AlwaysPullImages.
func initContainerIsPulledToo(r *rig.Rig) {
	rewritingNamespace(r, "pulling")
	r.Must(hasQoS(r, "pulling", rewriteCase{spec: plainJob}.pod(r), bestEffortWithInit)())
}
