package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/report"
	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

// installPlacement installs the chart until the test ends.
func installPlacement(r *rig.Rig, args ...string) *rig.Agent {
	r.Helper()
	r.Cleanup(func() {
		_, err := tryHelm(r, "uninstall", "gleaner", "--ignore-not-found")
		r.Must(err)
		r.AwaitNoAgent()
	})
	helmInstall(r, r.Manifest("chart"), append([]string{"--set=placement.enabled=true"}, args...)...)
	return r.Deployed()
}

// teamNamespace makes one whose Jobs and pods go at once when the test ends.
func teamNamespace(r *rig.Rig, name string) {
	temporaryNamespace(r, name)
	r.Cleanup(func() { clearNamespace(r, name) })
}

func clearNamespace(r *rig.Rig, name string) {
	r.Kube("-n", name, "delete", "jobs,deployments", "--all")
	r.Kube("-n", name, "delete", "pods", "--all", "--now")
}

func in(namespace string) func(rig.Spec) { return func(s rig.Spec) { s.Namespace = namespace } }

func awaitRunning(r *rig.Rig, namespace string, want int) (pods []corev1.Pod) {
	r.Helper()
	r.Within(3*time.Minute, fmt.Sprint(want, " pods run in ", namespace), func() error {
		time.Sleep(time.Second) // Each look is load, and lowers the offer.
		pods = r.PodsIn(namespace, corev1.PodRunning)
		return rig.Want(len(pods) == want, "%d do, and these wait: %v", len(pods), r.PodsIn(namespace, corev1.PodPending))
	})
	return pods
}

func fleetReport(r *rig.Rig) (got report.Report) {
	r.Helper()
	out, err := r.Run(r.Ctx, plugin(r, "report", "-o", "json")...)
	r.Must(err)
	r.Must(json.Unmarshal([]byte(out), &got))
	return got
}

// placementWhileObserving is an operator's first day: the report works, and the rewrite is a mistake.
func placementWhileObserving(r *rig.Rig) {
	o := ownerOf(r, "early")
	r.Cleanup(func() { clearNamespace(r, "early") })
	r.Start(r.BookOut(rig.Holding("service", 200*units.MiB)))
	agent := installPlacement(r, "--set=config.mode=observe")
	other := secondNode(r)
	r.Kube("taint", "node", other, "kubelet=none:NoSchedule")
	job := rig.NewPod("").BE().CPU(500, 0)
	r.Job("early", "before", 1, job)
	r.Kube("label", "namespace", "early", "gleaner.dev/reclaim=yes")
	o.sees("is told of the namespace's label", o.gleaner("explain", "job/before"), true,
		`^Pending: .*Insufficient cpu.*\n +Fix: .*namespace labelled gleaner.dev/reclaim=true`)
	r.Must(prints(r, plugin(r, "doctor"), true, `^placement +warn .*gleaner.dev/reclaim=yes, which opts nothing in`))

	r.Kube("label", "namespace", "early", "gleaner.dev/reclaim-")
	r.OptIn("early")
	r.Job("early", "after", 1, job)
	o.sees("learns both causes", plugin(r, "doctor"), false,
		`^placement +fail +BE pods in early are rewritten to ask for gleaner.dev/batch-cpu, but no node offers any`,
		`^placement +warn .*cannot be evicted`,
		`^placement +warn +no gleaner.dev/batch-cpu is offered: the agent is in observe mode \(on `+r.Name,
		`^pending +warn .*Insufficient cpu.*early/before-.*\n +Fix: create the pod anew`,
		`^pending +warn .*Insufficient gleaner.dev/batch-cpu.*early/after-.*\n`+
			` +Fix: no node offers gleaner.dev/batch-cpu now: on `+r.Name+`, the agent is in observe mode`)
	r.Must(prints(r, plugin(r, "status", r.Name), true, `^Offers: +none in observe mode`))

	agent.Ticks(10)
	got := fleetReport(r)
	c := got.Nodes[0].Capacity
	expect(r, len(got.Nodes) == 2 && got.Nodes[0].Mode == "observe" && got.Nodes[1].Error != "" && got.CPU.Nodes == 1,
		"the report is %+v", got)
	expect(r, c.CPU == r.Size() && c.RequestedCPU == r.Size()-100 && c.UsedCPU > 0 && c.ReclaimableCPU < r.Size(),
		"its CPU is %+v", c)
	expect(r, c.RequestedMemory == c.Memory-48*units.MiB && c.UsedMemory > 0 && got.Memory.BookedNodes > 0.3,
		"its memory is %+v", c)
	r.Must(prints(r, plugin(r, "report"), true,
		`^CPU: +[\d.]+ of [\d.]+ cores are idle`, `^Left out: +1 of 2 nodes`, `^`+r.Name+` +observe `,
		`^`+other+` .* no agent runs`))
	r.Must(nodeIsUnmarked(r)())
}

// docsExample returns the YAML in docs/placement.md that follows a comment.
func docsExample(r *rig.Rig, comment string) string {
	r.Helper()
	page, err := os.ReadFile("../../docs/placement.md")
	r.Must(err)
	_, text, found := strings.Cut(string(page), "# "+comment+"\n")
	r.Must(rig.Want(found, "the docs lack %q", comment))
	text, _, _ = strings.Cut(text, "```")
	return text
}

// podMetrics stands in for metrics-server: the HPA's controller reads the objects of this API.
var podMetrics = definition("pods.metrics.k8s.io", "v1beta1", "PodMetrics", "Namespaced")

func hpaOnRewrittenPods(r *rig.Rig) {
	installPlacement(r)
	applyYAML(r, podMetrics)
	teamNamespace(r, "scaled")
	r.OptIn("scaled")
	create := func(yaml string, args ...string) {
		_, err := r.Kubectl(r.Ctx, "---\n"+strings.NewReplacer(args...).Replace(yaml), "-n", "scaled", "create", "-f", "-")
		r.Must(err)
	}
	targets := map[string]string{
		"share": "{type: Utilization, averageUtilization: 50}", "amount": "{type: AverageValue, averageValue: 32Mi}",
	}
	for name := range targets {
		create(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: NAME}, spec: {
  selector: {matchLabels: {app: NAME}}, template: {metadata: {labels: {app: NAME, hyperpilot.io/wclass: BE}},
  spec: {containers: [{name: main, image: "IMAGE", resources: {requests: {memory: 64Mi}}}]}}}}`,
			"NAME", name, "IMAGE", node.WorkloadImage)
	}
	for _, pod := range awaitRunning(r, "scaled", 2) {
		name := pod.Labels["app"]
		create(`{apiVersion: metrics.k8s.io/v1beta1, kind: PodMetrics, metadata: {name: POD, labels: {app: NAME}},
  timestamp: "NOW", window: 30s, containers: [{name: main, usage: {memory: 64Mi}}]}
---
{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: NAME}, spec: {maxReplicas: 2,
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: NAME},
  metrics: [{type: Resource, resource: {name: memory, target: TARGET}}]}}`,
			"POD", pod.Name, "NAME", name, "NOW", time.Now().UTC().Format(time.RFC3339), "TARGET", targets[name])
	}
	r.Within(2*time.Minute, "an amount scales, and a share cannot", func() error {
		out := r.Kube("-n", "scaled", "get", "hpa", `-o=jsonpath={range .items[*]}{.metadata.name} `+
			`{.status.desiredReplicas} {.status.conditions[?(@.type=="ScalingActive")].reason};{end}`)
		return rig.Want(out == "amount 2 ValidMetricFound;share 0 FailedGetResourceMetric;", "they say %s", out)
	})
	r.Must(prints(r, plugin(r, "doctor"), true, `^hpa +warn +scaled/share scales on a share of the memory request`))
	lacks(r, plugin(r, "doctor"), `scaled/amount`)
}

// reportCounts holds the report to the kernel's counts.
func reportCounts(r *rig.Rig) {
	agent := installPlacement(r, "--set=config.cpu.admissionDelay=0s,config.cpu.maxQuota=250m")
	teamNamespace(r, "counted")
	r.OptIn("counted")
	r.Job("counted", "hog", 1, rig.Holding("", 512*units.MiB, "-spin").BE())
	hog := r.PodOf(&awaitRunning(r, "counted", 1)[0])
	began := time.Now()
	agent.Ticks(40)
	ran, used := time.Since(began).Seconds(), hogHours(r, hog)*3600
	clearNamespace(r, "counted")
	agent.Ticks(11)
	got := fleetReport(r).Namespaces
	r.Must(rig.Want(len(got) == 1 && got[0].Namespace == "counted", "the namespaces are %+v", got))
	r.Logf("in %.1f s the kernel counted %.2f CPU-seconds, and the report has %+v", ran, used, got[0])
	near := func(got, want float64) bool { return math.Abs(got/want-1) < 0.15 }
	expect(r, near(float64(got[0].Used), used) && near(float64(got[0].Memory), ran*float64(512*units.MiB)) &&
		near(float64(got[0].HeldBack), ran*3/4),
		"the report has %+v", got[0])
}

func placementManifest(r *rig.Rig) {
	// On 1.34 this tries v1alpha1. The demo applies v1beta1.
	text := strings.ReplaceAll(r.ManifestText("placement.yaml"), "v1beta1", "v1alpha1")
	_, err := r.Kubectl(r.Ctx, text, "apply", "--validate=strict", "-f", "-")
	r.Must(err)
	r.Cleanup(func() {
		_, err := r.Kubectl(r.Ctx, text, "delete", "--ignore-not-found", "-f", "-")
		r.Must(err)
	})
	teamNamespace(r, "plain")
	r.OptIn("plain")
	r.Job("plain", "placed", 1, rig.NewPod("").BE())
	awaitRunning(r, "plain", 1)

	// The wrong file leaves the policy behind.
	r.Kube("delete", "-f", r.Manifest("daemonset.yaml"))
	r.Job("plain", "later", 1, rig.NewPod("").BE())
	awaitRunning(r, "plain", 2)
	r.Must(cmp.Or(nodeIsUnmarked(r)(),
		prints(r, plugin(r, "doctor"), false, `^leftovers +warn .*gleaner-placement\n.*deploy/placement.yaml`)))
}

// withoutThePolicy is on a cluster as it comes before Kubernetes 1.36.
func withoutThePolicy(r *rig.Rig) {
	installPlacement(r)
	notes, err := tryHelm(r, "get", "notes", "gleaner")
	expect(r, err == nil && strings.Contains(notes, "NO POD IS REWRITTEN"), "the chart says %s: %v", notes, err)
	teamNamespace(r, "by-hand")
	r.Kube("label", "namespace", "by-hand", "gleaner.dev/reclaim=true")
	r.Must(prints(r, plugin(r, "doctor"), true, `^placement +warn +the rewrite is not installed`))

	r.Start(r.BookOut(rig.NewPod("service")))
	resources := strings.ReplaceAll(strings.TrimSpace(docsExample(r, "In each container")), "\n", "\n    ")
	_, err = r.Kubectl(r.Ctx,
		"apiVersion: v1\nkind: Pod\nmetadata: {name: job}\nspec:\n  containers:\n  - name: main\n    image: "+
			node.WorkloadImage+"\n    "+resources,
		"-n", "by-hand", "create", "-f", "-")
	r.Must(err)
	r.PodOf(&awaitRunning(r, "by-hand", 1)[0]).AwaitHeld()
	offersGoWithAnAgentThatStops(r)
}
