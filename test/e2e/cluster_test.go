package e2e

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

// The names are spelled out here, so that a test fails if the agent's ever change.
const (
	beEnabled                     = "hyperpilot.io/be-enabled"
	batchCPU  corev1.ResourceName = "gleaner.dev/batch-cpu"
)

func nodeMeets(r *rig.Rig, check func(*corev1.Node) error) func() error {
	return func() error {
		object, err := r.Client.CoreV1().Nodes().Get(r.Ctx, r.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		return check(object)
	}
}

// beEnabledIs checks the node's label. An empty value is no label.
func beEnabledIs(r *rig.Rig, want string) func() error {
	return nodeMeets(r, func(n *corev1.Node) error {
		return rig.Want(n.Labels[beEnabled] == want, "the label is %q, not %q", n.Labels[beEnabled], want)
	})
}

// offerOn returns the batch CPU that a node offers for some room.
func offerOn(room units.Millicores) units.Millicores { return room * 3 / 2 }

// batchCPUIs checks what the node offers, both to the kubelet and to the scheduler.
func batchCPUIs(r *rig.Rig, least, most units.Millicores) func() error {
	return nodeMeets(r, func(n *corev1.Node) error {
		capacity, has := n.Status.Capacity[batchCPU]
		allocatable, amount := n.Status.Allocatable[batchCPU], units.Millicores(capacity.Value())
		return rig.Want(has && capacity.Equal(allocatable) && amount >= least && amount <= most,
			"its capacity is %v, and allocatable %v, not %v to %v", &capacity, &allocatable, least, most)
	})
}

// nodeIsUnmarked passes over the agent's device, which is the kubelet's to write.
func nodeIsUnmarked(r *rig.Rig) func() error {
	return nodeMeets(r, func(n *corev1.Node) error {
		delete(n.Status.Capacity, agentDevice)
		delete(n.Status.Allocatable, agentDevice)
		_, labelled := n.Labels[beEnabled]
		offers := strings.Contains(fmt.Sprint(n.Status.Capacity, n.Status.Allocatable), "gleaner.dev/")
		return rig.Want(!labelled && !offers, "it has %v, %v and %v", n.Labels, n.Status.Capacity, n.Status.Allocatable)
	})
}

func agentEvents(r *rig.Rig) []corev1.Event {
	r.Helper()
	list, err := r.Client.CoreV1().Events("").List(r.Ctx, metav1.ListOptions{FieldSelector: "source=gleaner"})
	r.Must(err)
	return list.Items
}

// awaitEvent returns the agent's Event on a pod or on the node.
func awaitEvent(r *rig.Rig, name, reason string) (event corev1.Event) {
	r.Helper()
	r.Eventually(name+" has the Event "+reason, func() error {
		events := agentEvents(r)
		i := slices.IndexFunc(events, func(e corev1.Event) bool {
			return e.InvolvedObject.Name == name && e.Reason == reason
		})
		if i >= 0 {
			event = events[i]
		}
		return rig.Want(i >= 0, "the Events are %v", events)
	})
	return event
}

// exampleJob creates deploy/examples/job.yaml with a workload that sleeps, and returns its pod.
func exampleJob(r *rig.Rig, request units.Millicores) *rig.Pod {
	r.Helper()
	return exampleJobWith(r, func(_ *batchv1.Job, main *corev1.Container) {
		if request > 0 {
			main.Resources.Limits[batchCPU] = *resource.NewQuantity(int64(request), resource.DecimalSI)
		}
	})
}

func exampleJobWith(r *rig.Rig, edit func(*batchv1.Job, *corev1.Container)) (p *rig.Pod) {
	r.Helper()
	text, err := os.ReadFile(r.Manifest("examples/job.yaml"))
	r.Must(err)
	job := new(batchv1.Job)
	r.Must(yaml.UnmarshalStrict(text, job))
	job.Spec.Template.Spec.TerminationGracePeriodSeconds = new(int64(1))
	main := &job.Spec.Template.Spec.Containers[0]
	main.Image, main.Command = node.WorkloadImage, nil
	edit(job, main)
	job, err = r.Client.BatchV1().Jobs("default").Create(r.Ctx, job, metav1.CreateOptions{})
	r.Must(err)
	r.Cleanup(func() {
		r.Kube("delete", "job", job.Name, "--cascade=orphan")
		r.Kube("delete", "pods", "-l", batchv1.JobNameLabel+"="+job.Name, "--force")
	})
	r.Eventually("the Job has a pod", func() error {
		pods, err := r.Client.CoreV1().Pods("default").List(r.Ctx,
			metav1.ListOptions{LabelSelector: batchv1.JobNameLabel + "=" + job.Name})
		if err == nil && len(pods.Items) > 0 {
			p = r.PodOf(&pods.Items[0])
		}
		return cmp.Or(err, rig.Want(p != nil, "it has none"))
	})
	return p
}

// secondNode makes a Node without a kubelet, as large as the real one.
func secondNode(r *rig.Rig) string {
	r.Helper()
	own, err := r.Client.CoreV1().Nodes().Get(r.Ctx, r.Name, metav1.GetOptions{})
	r.Must(err)
	other, err := r.Client.CoreV1().Nodes().Create(r.Ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "other-"},
		Status:     corev1.NodeStatus{Capacity: own.Status.Capacity, Allocatable: own.Status.Allocatable},
	}, metav1.CreateOptions{})
	r.Must(err)
	r.Cleanup(func() { r.Kube("delete", "node", other.Name) })
	return other.Name
}

// setNodeMode overrides the mode on the node, until the test ends or it is set to "".
func setNodeMode(r *rig.Rig, mode string) {
	r.Helper()
	r.Cleanup(func() { r.Kube("label", "node", r.Name, "gleaner.dev/mode-") })
	r.Kube("label", "--overwrite", "node", r.Name, "gleaner.dev/mode="+mode)
}
