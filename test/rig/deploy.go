package rig

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/resource"

	"gleaner.dev/gleaner/hack/release"
	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/node"
)

// AgentNamespace is where the manifest puts the agent.
const AgentNamespace = "gleaner"

var goModPath = sync.OnceValues(exec.Command("go", "env", "GOMOD").Output)

// Manifest returns the path of a file in deploy/.
func (r *Rig) Manifest(name string) string {
	r.Helper()
	goMod, err := goModPath()
	r.Must(err)
	path := filepath.Join(filepath.Dir(strings.TrimSpace(string(goMod))), "deploy", name)
	_, err = os.Stat(path)
	r.Must(err)
	return path
}

// ManifestText returns a file in deploy/, changed as the docs say for the node's Kubernetes.
func (r *Rig) ManifestText(name string) string {
	r.Helper()
	script := ""
	if r.Kubernetes == node.Kubernetes134 {
		script = release.ToBetaPolicy
	}
	text, err := exec.CommandContext(r.Ctx, "sed", script, r.Manifest(name)).Output()
	r.Must(err)
	return string(text)
}

// Deploy applies deploy/daemonset.yaml as it is, with the Secret for the node's InfluxDB, and waits
// until the agent acts. The agent stays when the test ends.
func (r *Rig) Deploy() *Agent {
	r.Helper()
	return r.DeployFrom("daemonset.yaml")
}

// DeployFrom is Deploy with another manifest.
func (r *Rig) DeployFrom(manifest string) *Agent {
	r.Helper()
	if len(r.AgentPods()) == 0 {
		// The kubelet would take a minute to pass on a Secret that came after the pod.
		_, err := r.Kubectl(r.Ctx, `{"apiVersion":"v1","kind":"List","items":[
			{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"gleaner"}},
			{"apiVersion":"v1","kind":"Secret","metadata":{"name":"gleaner-influx","namespace":"gleaner"},"stringData":{"url":"`+
			r.InfluxURL+`"}}]}`,
			"apply", "-f", "-")
		r.Must(err)
		_, err = r.Kubectl(r.Ctx, r.ManifestText(manifest), "apply", "-f", "-")
		r.Must(err)
	}
	return r.Deployed()
}

// Deployed waits until the DaemonSet has one pod, which acts.
func (r *Rig) Deployed() *Agent {
	r.Helper()
	var a *Agent
	r.Cleanup(func() {
		if r.Failed() && a != nil {
			r.Logf("the agent %s said:\n%s", a.Pod.Name, a.Log())
		}
	})
	r.Eventually("the agent's pod acts", func() error {
		pods := r.AgentPods()
		if len(pods) != 1 || pods[0].DeletionTimestamp != nil {
			return Want(false, "it has %d pods, or one that is terminating", len(pods))
		}
		a = &Agent{r: r, Pod: r.PodOf(&pods[0]), address: pods[0].Status.PodIP + ":9753"}
		if err := a.Pod.Running(); err != nil || pods[0].Status.PodIP == "" {
			return cmp.Or(err, Want(false, "it has no address"))
		}
		return a.Active()
	})
	return a
}

// AgentPods lists the DaemonSet's pods on this node.
func (r *Rig) AgentPods() []corev1.Pod {
	r.Helper()
	list, err := r.Client.CoreV1().Pods(AgentNamespace).List(r.Ctx,
		metav1.ListOptions{FieldSelector: "spec.nodeName=" + r.Name})
	r.Must(err)
	return list.Items
}

// Undeploy deletes the DaemonSet, if there is one, and waits until its pod is gone.
func (r *Rig) Undeploy() {
	r.Helper()
	err := r.Client.AppsV1().DaemonSets(AgentNamespace).Delete(r.Ctx, "gleaner", metav1.DeleteOptions{})
	if !apierrors.IsNotFound(err) {
		r.Must(err)
	}
	r.AwaitNoAgent()
}

// AwaitNoAgent waits until the DaemonSet has no pod on this node.
func (r *Rig) AwaitNoAgent() {
	r.Helper()
	r.Eventually("the agent's pod is gone", func() error { return Want(len(r.AgentPods()) == 0, "it is still there") })
}

// LedgerIsEmpty checks that the state directory holds no file but a running agent's copy of its config.
func (r *Rig) LedgerIsEmpty() error {
	files, err := r.Glob(r.Ctx, "/run/gleaner/*")
	files = slices.DeleteFunc(files, func(file string) bool {
		return strings.HasPrefix(filepath.Base(file), "last-good-config")
	})
	return cmp.Or(err, Want(len(files) == 0, "the state directory holds %v", files))
}

// StateDirIsEmpty checks that the state directory holds no file at all.
func (r *Rig) StateDirIsEmpty() error {
	files, err := r.Glob(r.Ctx, "/run/gleaner/*")
	return cmp.Or(err, Want(len(files) == 0, "the state directory holds %v", files))
}

// BurstableWeighs checks the weight of the burstable cgroup. The kubelet counts the requests of all
// its pods, and the agent leaves the BE ones out.
func (r *Rig) BurstableWeighs(withBE bool) error {
	list, err := r.Client.CoreV1().Pods("").List(r.Ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + r.Name})
	if err != nil {
		return err
	}
	var requested units.Millicores
	for _, pod := range list.Items {
		if pod.Status.QOSClass == corev1.PodQOSBurstable && (withBE || pod.Labels[ClassLabel] != "BE") {
			requests := resource.PodRequests(&pod, resource.PodResourcesOptions{})
			requested += units.Millicores(requests.Cpu().MilliValue())
		}
	}
	text, err := r.ReadFile(r.Ctx, r.BurstableWeightFile())
	found := strings.TrimSpace(string(text))
	return cmp.Or(err, Want(found == strconv.Itoa(r.WeightOf(requested)),
		"burstable weighs %s, not %d for %v", found, r.WeightOf(requested), requested))
}

// BurstableWeightFile returns the path of the burstable cgroup's weight.
func (r *Rig) BurstableWeightFile() string {
	return r.QoSDir(corev1.PodQOSBurstable) + "/" + r.Pick("cpu.shares", "cpu.weight")
}
