package e2e

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

// The nodes of this file have no kubelet. They serve the cases that only an API server has to judge.

func TestControlPlane(t *testing.T) {
	runBeside(t, node.Options{Kind: node.ControlPlane}, slices.Concat(
		[]scenario{
			{name: "pods: list", run: podsListed},
			{name: "pods: watch and wait", run: podsWatched},
			{name: "pods: watch through an outage", run: podsWatchedThroughAnOutage, slow: true},
			{name: "pods: refusals", run: podsRefused},
			{name: "examples", run: exampleWorkloads},
			{name: "InfluxDB and Grafana example", run: monitoringExample},
			{name: "RBAC: nodes", run: nodeWritesAreConfined},
			{name: "RBAC: pods", run: podWritesAreConfined},
			{name: "the mode's label", run: modeLabelIsChecked},
		},
		rewriteScenarios(),
	))
}

// TestOldControlPlane has the beta of MutatingAdmissionPolicy, and other rules for a pod's QoS class.
func TestOldControlPlane(t *testing.T) {
	scenarios := rewriteScenarios()
	for i := range scenarios[1:] {
		scenarios[1+i].slow = true
	}
	runBeside(t, node.Options{Kind: node.ControlPlane, Kubernetes: node.Kubernetes134, MutatingPolicy: true}, scenarios)
}

// rewriteScenarios start with the chart. The rest share the plain manifest, and leave it installed.
func rewriteScenarios() []scenario {
	return []scenario{
		{name: "rewrite: the table", run: theRewrite},
		{name: "rewrite: refusals", run: rewriteChangesNoVerdict},
		{name: "rewrite: random pods", run: randomPodsGetTheSameVerdict, slow: true},
		{name: "rewrite: priority", run: rewrittenPriority},
		{name: "rewrite: the QoS class", run: rewrittenQoS},
		{name: "rewrite: the QoS class under later checks", run: qosUnderLaterChecks},
		{name: "rewrite: disk space", run: rewrittenSpace},
		{name: "rewrite: webhooks", run: rewriteAfterWebhooks},
		{name: "rewrite: validating policies", run: rewriteUnderValidatingPolicies},
		{name: "rewrite: a second apply", run: secondApply},
		{name: "rewrite: a large pod", run: largePodIsRewritten},
		{name: "rewrite: the owner's preferences", run: spreadRespectsTheOwner},
		{name: "rewrite: spread", run: placedPodsSpread},
	}
}

// installObjects installs the chart where no agent can run, until the test ends.
func installObjects(r *rig.Rig, args ...string) {
	r.Helper()
	r.Cleanup(func() {
		_, err := tryHelm(r, "uninstall", "gleaner", "--no-hooks", "--ignore-not-found")
		r.Must(err)
	})
	helmInstall(r, r.Manifest("chart"), args...)
}

// playedPod makes a pod on a Node without a kubelet, and gives it the status of one that runs and is not ready.
func playedPod(r *rig.Rig, nodeName string, spec rig.Spec) *rig.Pod {
	r.Helper()
	p := barePod(r, nodeName, spec)
	pod := p.Object()
	pod.Status.Phase = corev1.PodRunning
	pod.Status.StartTime = new(metav1.Now())
	pod.Status.PodIP = fmt.Sprint("10.244.0.", lastAddress.Add(1))
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse}}
	_, err := r.Client.CoreV1().Pods(pod.Namespace).UpdateStatus(r.Ctx, pod, metav1.UpdateOptions{})
	r.Must(err)
	return p
}

var lastAddress atomic.Int32

// setReady does the kubelet's part for a pod of playedPod.
func setReady(r *rig.Rig, p *rig.Pod, status corev1.ConditionStatus) {
	r.Helper()
	pod := p.Object()
	pod.Status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodReady, Status: status, LastTransitionTime: metav1.Now()},
	}
	_, err := r.Client.CoreV1().Pods(pod.Namespace).UpdateStatus(r.Ctx, pod, metav1.UpdateOptions{})
	r.Must(err)
}

// keepWhileTerminating gives a pod a finalizer, as a Job does, until the test ends.
func keepWhileTerminating(r *rig.Rig, p *rig.Pod) {
	r.Helper()
	patch := func(finalizers string) {
		r.Kube("-n", p.Namespace, "patch", "pod", p.Name, "--type=merge", "-p", "metadata: {finalizers: "+finalizers+"}")
	}
	patch("[example.com/keep]")
	r.Cleanup(func() { patch("null") })
}
