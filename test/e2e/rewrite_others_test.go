package e2e

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"strings"
	"syscall"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/test/rig"
)

// serveWebhooks runs test/webhook beside the API server. A pod with the label webhook=NAME goes through the one of that
// name.
func serveWebhooks(r *rig.Rig, names ...string) {
	configure := startWebhooks(r)
	configure("MutatingWebhookConfiguration", "stand-ins", "", names...)
}

// startWebhooks returns a function that makes a configuration of some kind. Each of its webhooks gets the fields, a
// line of YAML.
func startWebhooks(r *rig.Rig) func(kind, name, fields string, webhooks ...string) {
	const address, program, nodeDir = "127.0.0.1:9443", "/run/webhook", "/var/lib/testnode/"
	r.Must(r.LoadProgram(r.Ctx, "test/webhook", program))
	server, err := r.Spawn(r.Ctx, program, address, nodeDir+"server.crt", nodeDir+"server.key")
	r.Must(err)
	r.Cleanup(func() {
		r.Must(server.Signal(syscall.SIGKILL))
		_, err := server.Wait(r.Ctx)
		r.Must(err)
	})

	authority, err := r.ReadFile(r.Ctx, nodeDir+"ca.crt")
	r.Must(err)
	return func(kind, name, fields string, webhooks ...string) {
		configuration := "apiVersion: admissionregistration.k8s.io/v1\nkind: " + kind + "\nmetadata: {name: " + name +
			"}\nwebhooks:"
		for _, webhook := range webhooks {
			configuration += fmt.Sprintf(`
- name: %[1]s.example.com
  clientConfig: {url: "https://%[2]s/%[1]s", caBundle: %[3]s}
  objectSelector: {matchLabels: {webhook: %[1]s}}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  admissionReviewVersions: [v1]
  sideEffects: None
  %[4]s`, webhook, address, base64.StdEncoding.EncodeToString(authority), fields)
		}
		applyYAML(r, configuration)
	}
}

func rewriteAfterWebhooks(r *rig.Rig) {
	rewritingNamespace(r, "hooked")
	serveWebhooks(r, "autoscaler", "sidecar", "annotations", "priority", "opt-out")
	minimum, noUrgentPod := rangeRule("{type: Container, min: {cpu: 10m}}"), noPodOfClass("operator: In, values: [urgent]")
	ruled := ruledNamespaces(r, "hooked", minimum, noUrgentPod)
	priorityClass(r, "urgent", 1000)
	through := func(webhook string) rewriteCase {
		return rewriteCase{
			metadata: "labels: {hyperpilot.io/wclass: BE, webhook: " + webhook + "}",
			spec:     withResources("requests: {cpu: 500m, memory: 256Mi}, limits: {memory: 1Gi}"),
		}
	}
	r.Eventually("the webhooks are called", func() error {
		pod, err := tryPod(r, "default", through("sidecar").pod(r))
		return cmp.Or(err, rig.Want(len(pod.Spec.Containers) == 2, "the pod has no sidecar"))
	})

	pod, err := tryPod(r, "hooked", through("autoscaler").pod(r))
	r.Must(err)
	limit := pod.Spec.Containers[0].Resources.Limits.Memory().String()
	expect(r, requestsOf(pod) == "a: 0 0 500 300Mi" && limit == "1200Mi",
		"after the autoscaler the pod has %q, and a limit of %s", requestsOf(pod), limit)

	for in, want := range map[string]string{
		"hooked": "a: 0 0 500 256Mi, proxy: 0 0 50 32Mi", ruled[minimum]: "a: 10m 0 500 256Mi, proxy: 10m 0 50 32Mi",
	} {
		pod, err = tryPod(r, in, through("sidecar").pod(r))
		r.Must(err)
		env := pod.Spec.Containers[1].Env[0]
		expect(r, requestsOf(pod) == want && env.Value == "32",
			"with a sidecar the pod in %s has %q, and the variable %v", in, requestsOf(pod), env)
	}

	pod, err = tryPod(r, "hooked", through("annotations").pod(r))
	r.Must(err)
	expect(r, pod.Annotations[originalRequests] == `{"a":{"cpu":"500m","memory":"256Mi"}}` &&
		pod.Annotations["injected"] == "true", "its annotations are %v", pod.Annotations)

	pod, err = tryPod(r, "hooked", through("priority").pod(r))
	expect(r, err == nil && priorityOf(pod) == "gleaner-best-effort -1000000 Never, was 1000",
		"with a webhook's class it has %s: %v", priorityOf(pod), err)
	_, err = tryPod(r, ruled[noUrgentPod], through("priority").pod(r))
	expect(r, strings.Contains(fmt.Sprint(err), overQuota), "under a quota for a webhook's class it gets %v", err)

	pod, err = tryPod(r, ruled[minimum], through("opt-out").pod(r))
	expect(r, err == nil && requestsOf(pod) == "" && len(pod.Labels) == 3,
		"opted out by a webhook, it has %q and the labels %v: %v", requestsOf(pod), pod.Labels, err)
}

// rewriteUnderValidatingPolicies tries the fixes that docs/rewrite.md gives for policies that refuse a request of 0.
func rewriteUnderValidatingPolicies(r *rig.Rig) {
	rewritingNamespace(r, "policed")
	for name, c := range map[string]struct{ rule, fix, want string }{
		"least": {
			"!quantity(c.resources.requests.cpu).isLessThan(quantity('10m'))", "{type: Container, min: {cpu: 10m}}",
			"a: 10m 0 500 1Gi",
		},
		"equal": {
			"c.resources.requests.memory == c.resources.limits.memory", "{type: Container, maxLimitRequestRatio: {memory: 1}}",
			"a: 0 1Gi 500 1Gi",
		},
	} {
		validatingPolicy(r, name, "object.spec.containers.all(c, "+c.rule+")")
		written := rewriteCase{
			metadata: "labels: {hyperpilot.io/wclass: BE, policy: " + name + "}",
			spec:     withResources("requests: {cpu: 500m}, limits: {memory: 1Gi}"),
		}.pod(r)
		r.Eventually("the policy "+name+" refuses a rewritten pod", func() error {
			_, err := tryPod(r, "policed", written)
			return rig.Want(strings.Contains(fmt.Sprint(err), "ValidatingAdmissionPolicy '"+name+"'"), "it gets %v", err)
		})
		_, err := tryPod(r, "policed", optedOut(written))
		expect(r, err == nil, "%s: a pod that opts out gets %v", name, err)

		fixed := ruledNamespaces(r, name, rangeRule(c.fix))[rangeRule(c.fix)]
		r.Eventually("a LimitRange gets the pod past the policy "+name, func() error {
			pod, err := tryPod(r, fixed, written)
			return cmp.Or(err, rig.Want(requestsOf(pod) == c.want, "it has %q", requestsOf(pod)))
		})
	}
}

// appliedPod has all that the rewrite changes. No scheduler takes it.
const appliedPod = `
apiVersion: v1
kind: Pod
metadata: {name: NAME, labels: {hyperpilot.io/wclass: BE}, annotations: {gleaner.dev/original-priority: "999999"}}
spec:
  schedulerName: none
  priorityClassName: urgent
  priority: 1000
  preemptionPolicy: PreemptLowerPriority
  resources: {requests: {cpu: 2}}
  topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, labelSelector: {}}]
  initContainers: [{name: i, image: none, resources: {requests: {memory: 0.5Gi}}}]
  containers:
  - name: a
    image: first
    resources: {requests: {cpu: 0.25, memory: 1Gi}, limits: {memory: 2Gi}}
    env: [{name: A, value: a}, {name: B, valueFrom: {resourceFieldRef: {resource: requests.memory, divisor: 1Mi}}}]
  - {name: b, image: none}
  volumes:
  - name: plain
    downwardAPI: {items: [{path: a, resourceFieldRef: {resource: requests.cpu, containerName: a, divisor: 1m}}]}
  - name: projected
    projected:
      sources: [{downwardAPI: {items: [{path: a, resourceFieldRef: {resource: requests.memory, containerName: i}}]}}]`

// earlierPod is as releases without the priority class stored it: it has no slot, and its reference is still there.
const earlierPod = `
apiVersion: v1
kind: Pod
metadata:
  name: earlier
  labels: {hyperpilot.io/wclass: BE}
  annotations: {gleaner.dev/original-requests: '{"a":{"cpu":"500m"}}'}
spec:
  schedulerName: none
  containers:
  - name: a
    image: first
    resources: {requests: {cpu: "0"}, limits: {gleaner.dev/batch-cpu: 500}}
    env: [{name: A, valueFrom: {resourceFieldRef: {resource: requests.cpu}}}]`

func secondApply(r *rig.Rig) {
	rewritingNamespace(r, "applied")
	priorityClass(r, "urgent", 1000)
	plain := "---\n{apiVersion: v1, kind: Pod, metadata: {name: NAME, labels: {hyperpilot.io/wclass: BE}}, " +
		"spec: {schedulerName: none, " +
		"containers: [{name: a, image: first, resources: {requests: {cpu: 1, ephemeral-storage: 1024Mi}}}]}}"
	// This one gets pod-level requests, a second init container and a size for its volume.
	limited := "---\n{apiVersion: v1, kind: Pod, metadata: {name: NAME, labels: {hyperpilot.io/wclass: BE}}, " +
		"spec: {schedulerName: none, " +
		"volumes: [{name: shm, emptyDir: {medium: Memory}}], initContainers: [{name: i, image: none, " +
		"resources: {limits: {memory: 1Gi}}}], " +
		"containers: [{name: a, image: first, resources: {requests: {cpu: 1}, limits: {memory: 1Gi}}}]}}"
	for side, flag := range map[string]string{"client": "--server-side=false", "server": "--server-side"} {
		apply := func(manifest string) error {
			_, err := r.Kubectl(r.Ctx, manifest, "-n", "applied", "apply", flag, "-f", "-")
			return err
		}
		for name, manifest := range map[string]string{side + "-plain": plain, side + "-limited": limited, side: appliedPod} {
			manifest = strings.Replace(manifest, "NAME", name, 1)
			r.Must(apply(manifest))
			first, err := r.Client.CoreV1().Pods("applied").Get(r.Ctx, name, metav1.GetOptions{})
			r.Must(err)
			expect(r, requestsOf(first) != "", "%s was not rewritten", name)

			err = apply(manifest)
			expect(r, err == nil, "%s: the second apply gets %v", name, err)
			err = apply(strings.Replace(manifest, "image: first", "image: second", 1))
			expect(r, err == nil, "%s: an apply with a new image gets %v", name, err)
			last, err := r.Client.CoreV1().Pods("applied").Get(r.Ctx, name, metav1.GetOptions{})
			r.Must(err)
			first.Spec.Containers[0].Image = "second"
			expect(r, equality.Semantic.DeepEqual(first.Spec, last.Spec) && priorityOf(first) == priorityOf(last),
				"%s has become %v", name, last)
		}
		for from, to := range map[string]string{
			"cpu: 0.25": "cpu: 0.3", "{cpu: 2}": "{cpu: 3}", "divisor: 1Mi": "divisor: 1Ki", "divisor: 1m": "divisor: 1",
			"priorityClassName: urgent": "priorityClassName: other", "priority: 1000": "priority: 5",
			"{name: b, image: none}": "{name: b, image: none, resources: {requests: {cpu: 1}}}",
		} {
			err := apply(strings.NewReplacer("NAME", side, from, to).Replace(appliedPod))
			expect(r, strings.Contains(fmt.Sprint(err), "pod updates may not change"),
				"%s: a change to %q gets %v", side, to, err)
		}
	}

	temporaryNamespace(r, "earlier")
	r.Eventually("a pod of an earlier release is stored", func() error {
		_, err := r.Kubectl(r.Ctx, earlierPod, "-n", "earlier", "create", "-f", "-")
		return err
	})
	r.Kube("-n", "earlier", "set", "image", "pod/earlier", "a=second")
	_, err := r.Kubectl(r.Ctx, strings.Replace(earlierPod, `cpu: "0"`, "cpu: 500m", 1), "-n", "earlier",
		"apply", "-f", "-")
	expect(r, err == nil, "an apply over a pod of an earlier release gets %v", err)
}
