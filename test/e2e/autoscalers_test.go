package e2e

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"gleaner.dev/gleaner/test/rig"
)

// No autoscaler runs in these scenarios. They hold doctor and the agent to the objects that one would have.

func clusterAutoscaler(flags ...string) string {
	return `---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: scaler, namespace: kube-system}, spec: {
  replicas: 0, selector: {matchLabels: {app: scaler}},
  template: {metadata: {labels: {app: scaler}}, spec: {containers: [{name: main,
  image: "registry.invalid/autoscaling/cluster-autoscaler:v1.36.1",
  args: ["` + strings.Join(flags, `", "`) + `"]}]}}}}`
}

func doctorOnClusterAutoscaler(r *rig.Rig) {
	installPlacement(r)
	applyYAML(r, clusterAutoscaler("--balance-similar-node-groups", "--balancing-ignore-label=hyperpilot.io/be-enabled",
		"--expendable-pods-priority-cutoff=-1000000"))
	r.Must(prints(r, plugin(r, "doctor"), true,
		`^autoscaler +warn +Cluster Autoscaler kube-system/scaler has .* placed pods buy nodes`,
		`^autoscaler +warn .* does not balance zones.*\n +Fix: .*--balancing-label`))

	var values struct{ ExtraArgs map[string]any }
	r.Must(yaml.Unmarshal([]byte(example(r, "autoscalers/cluster-autoscaler.yaml")), &values))
	var flags []string
	for key, value := range values.ExtraArgs {
		name, _, _ := strings.Cut(key, "_")
		flags = append(flags, fmt.Sprintf("--%s=%v", name, value))
	}
	expect(r, len(flags) == 4, "the example has the flags %q", flags)
	applyYAML(r, clusterAutoscaler(flags...))
	r.Must(prints(r, plugin(r, "doctor"), true, `^autoscaler +ok`))
}

func doctorOnKarpenter(r *rig.Rig) {
	installPlacement(r)
	applyYAML(r, definition("nodepools.karpenter.sh", "v1", "NodePool", "Cluster")+
		definition("nodeoverlays.karpenter.sh", "v1alpha1", "NodeOverlay", "Cluster"))
	r.Kube("wait", "--for=condition=Established", "crd", "--all")
	applyYAML(r, `---
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: default},
 spec: {template: {spec: {expireAfter: Never}}, disruption: {consolidateAfter: 1m}}}
---
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: fixed}, spec: {replicas: 3}}
---
{apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: batch},
 spec: {capacity: {gleaner.dev/batch-cpu: 4000}}}
---
{apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: fuse},
 spec: {capacity: {example.com/fuse: 1}}}`)
	blocked, err := r.Client.CoreV1().Events("default").Create(r.Ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: "blocked"}, InvolvedObject: corev1.ObjectReference{Kind: "Node", Name: r.Name},
		Reason: "DisruptionBlocked",
		Message: `Not all pods would schedule, batch/job => no instance type has enough resources, ` +
			`resources={"gleaner.dev/batch-cpu":"500"}`,
	}, metav1.CreateOptions{})
	r.Must(err)
	r.Must(prints(r, plugin(r, "doctor"), true,
		`^autoscaler +warn .*drifted node \(NodePool default\)`, `^autoscaler +warn .*consolidateAfter.*\(NodePool default\)`,
		`^autoscaler +warn .*keeps empty nodes.*\(NodePool fixed\)`, `^autoscaler +warn +the NodeOverlay batch `,
		`^autoscaler +warn .*from replacing `+r.Name))

	r.Kube("patch", "nodepool", "default", "--type=merge", "--patch-file",
		r.Manifest("examples/autoscalers/karpenter.yaml"))
	r.Kube("patch", "nodepool", "fixed", "--type=merge", "-p",
		`spec: {template: {metadata: {labels: {gleaner.dev/permanent: "true"}}}}`)
	r.Kube("delete", "nodeoverlay/batch", "event/"+blocked.Name)
	r.Must(prints(r, plugin(r, "doctor"), true, `^autoscaler +ok`))
}

func karpentersNodeIsVacated(r *rig.Rig) {
	o := ownerOf(r, "vacated")
	r.Cleanup(func() { clearNamespace(r, o.namespace) })
	installPlacement(r, "--set=config.eviction.namespaces={vacated}")
	r.OptIn(o.namespace)
	o.apply(workload("Deployment", "worker", "", labelBE, containerWith(smallPod)))
	worker := r.PodOf(&awaitRunning(r, o.namespace, 1)[0])

	r.Kube("label", "node", r.Name, "karpenter.sh/nodepool=default")
	r.Cleanup(func() { r.Kube("label", "node", r.Name, "karpenter.sh/nodepool-") })
	const why = "the node has no service, so Karpenter may remove it"
	o.sees("learns why there is no offer", plugin(r, "doctor"), true,
		`^placement +warn +no gleaner.dev/batch-cpu is offered: `+why)
	r.Within(3*time.Minute, "the worker has been evicted", worker.Gone)
	o.sees("learns why", o.asAdmin("deployment/worker"), true, `^Pending: .*\n +Fix: .*`+why, `^Evicted: .*`+why)

	// As after any eviction, the offers are low for three minutes more.
	r.Start(rig.NewPod("service"))
	o.sees("finds the offers back", plugin(r, "status", r.Name), true, `^Offers: .* of batch CPU`)
}

func doctorOnAVPA(r *rig.Rig) {
	installPlacement(r)
	applyYAML(r, vpaDefinition)
	r.Kube("wait", "--for=condition=Established", "crd", "--all")
	o := placingOwner(r, "sized")
	o.apply(workload("Deployment", "worker", "", labelBE, containerWith(smallPod)))
	o.sees("has a pod", o.kubectl("get", "pods"), true, `^worker-`)
	advised := example(r, "autoscalers/vpa.yaml")
	for _, c := range []struct{ manifest, want string }{
		{
			replaceOnce(r, advised, "Initial", "Recreate"),
			`^vpa +warn +sized/worker evicts or resizes.*\n +Fix: set updateMode: Initial\n\z`,
		},
		{advised, `^vpa +ok`},
	} {
		_, err := r.Kubectl(r.Ctx, c.manifest, "-n", o.namespace, "apply", "-f", "-")
		r.Must(err)
		r.Must(prints(r, plugin(r, "doctor"), true, c.want))
	}

	// This webhook has no rules, and so is never called.
	applyYAML(r, `---
{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: vpa-webhook-config},
 webhooks: [{name: vpa.k8s.io, reinvocationPolicy: IfNeeded, sideEffects: None, admissionReviewVersions: [v1],
  clientConfig: {service: {namespace: kube-system, name: vpa-webhook}}}]}`)
	r.Must(prints(r, plugin(r, "doctor"), true,
		`^vpa +warn +sized/worker is called again.*\n +Fix: set reinvocationPolicy: Never .* vpa-webhook-config\n\z`))
}
