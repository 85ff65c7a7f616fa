package e2e

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/internal/audit"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/test/rig"
)

// queued is a namespace that is opted in, on a cluster with Gleaner and Kueue.
type queued struct {
	*rig.Rig
	namespace string
}

func startQueued(r *rig.Rig, name, config string, clusterWide ...string) queued {
	r.Must(r.StartKueue(r.Ctx, config))
	installPlacement(r)
	for _, manifest := range clusterWide {
		applyYAML(r, manifest)
	}
	teamNamespace(r, name)
	r.Eventually("Kueue knows the namespace", r.Rewrites(name, false))
	r.OptIn(name)
	q := queued{r, name}
	r.Kube("label", "namespace", name, qosLabel+"=true")
	q.create(example(r, "kueue/team.yaml"))
	return q
}

func (q queued) create(manifest string) {
	q.Helper()
	_, err := q.Kubectl(q.Ctx, manifest, "-n", q.namespace, "create", "-f", "-")
	q.Must(err)
}

// submit creates the example's Job or pod under a name, which its pods get as the label "app".
func (q queued) submit(file, name, queue string, moreLabels ...string) {
	q.Helper()
	var manifest strings.Builder
	for line := range strings.Lines(example(q.Rig, "kueue/"+file)) {
		manifest.WriteString(strings.NewReplacer("generateName: queued-", "name: "+name, "queue-name: batch",
			"queue-name: "+queue).Replace(line))
		if indent, isClass := strings.CutSuffix(line, labelBE+"\n"); isClass {
			for _, label := range append(moreLabels, "app: "+name) {
				manifest.WriteString(indent + label + "\n")
			}
		}
	}
	q.create(manifest.String())
}

func (q queued) workloads() string {
	return q.Kube("-n", q.namespace, "get", "workloads",
		`-o=jsonpath={range .items[*]}{.metadata.name} in {.spec.queueName} at {.spec.priority} `+
			`on {.status.admission.podSetAssignments[0].flavors.cpu}: `+
			`{.status.conditions[?(@.type=="QuotaReserved")].message}{"\n"}{end}`)
}

func (q queued) awaitWorkload(name, text string) {
	q.Helper()
	q.Within(time.Minute, "Kueue says "+text+" of "+name, func() error {
		all := q.workloads()
		for line := range strings.Lines(all) {
			if strings.Contains(line, "-"+name+"-") && strings.Contains(line, text) {
				return nil
			}
		}
		return fmt.Errorf("it says:\n%s", all)
	})
}

// awaitPod waits until a pod of that name is in a phase, and either placed or on ordinary capacity.
func (q queued) awaitPod(name string, phase corev1.PodPhase, placed bool) {
	q.Helper()
	q.Within(3*time.Minute, fmt.Sprintf("%s is %s, and placed: %t", name, phase, placed), func() error {
		time.Sleep(time.Second) // Each look is load, and lowers the offer.
		pods, err := q.Client.CoreV1().Pods(q.namespace).List(q.Ctx, metav1.ListOptions{LabelSelector: "app=" + name})
		q.Must(err)
		for _, pod := range pods.Items {
			requestsCPU := !pod.Spec.Containers[0].Resources.Requests.Cpu().IsZero()
			hasClass := pod.Spec.PriorityClassName == podtracker.PlacedPriorityClass
			if pod.Status.Phase == phase && audit.Placed(&pod) == placed && hasClass == placed && requestsCPU != placed {
				return nil
			}
		}
		offers := q.Kube("get", "node", q.Name, "-o=jsonpath={.status.allocatable}")
		return fmt.Errorf("the node has %s, the pods are:\n%sand the workloads:\n%s", offers,
			q.Kube("-n", q.namespace, "get", "pods"), q.workloads())
	})
}

// smallQueues are the example's, with reclaimed quota for two of its Jobs and one of its plain pods.
func smallQueues(r *rig.Rig) string {
	queues := replaceOnce(r, example(r, "kueue/queues.yaml"), "{name: cpu, nominalQuota: 40}",
		"{name: cpu, nominalQuota: 20m}")
	return replaceOnce(r, queues, "nominalQuota: 10000}", "nominalQuota: 10}")
}

func kueueWithoutTheRecipe(r *rig.Rig) {
	const (
		config = "apiVersion: config.kueue.x-k8s.io/v1beta2\nkind: Configuration\n" +
			"integrations: {frameworks: [batch/job, pod]}"
		queues = `---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: any}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: WorkloadPriorityClass, metadata: {name: normal}, value: 0}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: batch}, spec: {namespaceSelector: {},
  resourceGroups: [{coveredResources: [cpu, memory],
    flavors: [{name: any, resources: [{name: cpu, nominalQuota: 40}, {name: memory, nominalQuota: 160Gi}]}]}]}}`
	)
	q := startQueued(r, "unprepared", config, queues)
	q.submit("job.yaml", "report", "batch")
	q.submit("pod.yaml", "plain", "batch")
	q.awaitPod("report", corev1.PodRunning, true)
	q.awaitWorkload("plain", "unavailable in ClusterQueue")
	r.Must(prints(r, plugin(r, "explain", "plain", "-n", q.namespace), true,
		`^Pending: .*gates\n +Fix: wait for Kueue.*docs/queues.md`))
}

func kueueAdmitsBothKinds(r *rig.Rig) {
	q := startQueued(r, "sharing", example(r, "kueue/config.yaml"), smallQueues(r), example(r, "kueue/fallback.yaml"))
	q.submit("job.yaml", "report", "batch")
	q.submit("pod.yaml", "plain", "batch")
	q.awaitPod("report", corev1.PodRunning, true)
	q.awaitPod("plain", corev1.PodRunning, true)
	for _, pod := range awaitRunning(r, q.namespace, 2) {
		expect(r, qosOf(&pod) == bestEffortWithInit, "%s is %s", pod.Name, qosOf(&pod))
	}
	q.awaitWorkload("plain", "at 0 on reclaimed")
	r.Eventually("the queue counts both", func() error {
		used := r.Kube("get", "clusterqueue", "batch",
			`-o=jsonpath={range .status.flavorsUsage[0].resources[*]}{.name}={.total} {end}`)
		return rig.Want(used == "cpu=10m gleaner.dev/batch-cpu=10 gleaner.dev/batch-memory=33554432 "+
			"gleaner.dev/batch-pods=1 memory=32Mi ", "it counts %s", used)
	})

	// A pod that has been rewritten cannot use ordinary capacity, and so must not be given its quota.
	q.submit("pod.yaml", "second", "deadline")
	q.awaitWorkload("second", "insufficient")
	q.submit("pod.yaml", "urgent", "ordinary", `gleaner.dev/reclaim: "false"`)
	q.awaitPod("urgent", corev1.PodRunning, false)
	r.Kube("-n", q.namespace, "delete", "pod", "plain")
	q.awaitPod("second", corev1.PodRunning, true)
}

func kueueMeetsADeadline(r *rig.Rig) {
	config := replaceOnce(r, example(r, "kueue/config.yaml"), "timeout: 5m", "timeout: 40s")
	q := startQueued(r, "hurried", config, smallQueues(r), example(r, "kueue/fallback.yaml"))
	q.submit("job.yaml", "report", "batch")
	q.awaitPod("report", corev1.PodRunning, true)

	r.Logf("while there is batch capacity, it is used")
	q.submit("job.yaml", "early", "deadline")
	q.awaitPod("early", corev1.PodRunning, true)

	r.Logf("the batch quota is spent")
	q.submit("job.yaml", "late", "deadline")
	q.awaitPod("late", corev1.PodRunning, false)
	q.awaitWorkload("late", "in deadline at 0 on ordinary")

	r.Logf("there is batch quota, but no node offers anything")
	clearNamespace(r, q.namespace)
	r.Eventually("the quota is free", func() error {
		return rig.Want(q.workloads() == "", "there are:\n%s", q.workloads())
	})
	setNodeMode(r, "suppress")
	r.Eventually("the offers have gone", func() error {
		allocatable := r.Kube("get", "node", r.Name, "-o=jsonpath={.status.allocatable}")
		return rig.Want(!strings.Contains(allocatable, "batch-"), "the node has %s", allocatable)
	})
	q.submit("job.yaml", "patient", "batch")
	q.submit("job.yaml", "stuck", "deadline")
	q.awaitPod("stuck", corev1.PodPending, true)
	q.awaitPod("stuck", corev1.PodRunning, false)
	q.awaitWorkload("stuck", "in ordinary at 0 on ordinary")
	setNodeMode(r, "")
	q.awaitPod("patient", corev1.PodRunning, true)
}
