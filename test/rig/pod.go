package rig

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/node"
)

// Pod is a pod on the rig's node.
type Pod struct {
	r               *Rig
	Namespace, Name string
	// Dir is its cgroup, for the CPU controller.
	Dir string
}

// PodOf returns the handle of an existing pod.
func (r *Rig) PodOf(pod *corev1.Pod) *Pod {
	id := string(pod.UID)
	if hash := pod.Annotations[corev1.MirrorPodAnnotationKey]; hash != "" {
		id = hash
	}
	dir := r.QoSDir(pod.Status.QOSClass)
	if r.Kind == node.Virtual {
		slice := strings.TrimSuffix(dir[strings.LastIndex(dir, "/"):], ".slice")
		dir += slice + "-pod" + strings.ReplaceAll(id, "-", "_") + ".slice"
	} else {
		dir += "/pod" + id
	}
	return &Pod{r: r, Namespace: pod.Namespace, Name: pod.Name, Dir: dir}
}

// Create makes a pod, which is deleted when the test ends.
func (r *Rig) Create(spec Spec) *Pod {
	r.Helper()
	created, err := r.Client.CoreV1().Pods(spec.Namespace).Create(r.Ctx, spec.Pod, metav1.CreateOptions{})
	r.Must(err)
	p := r.PodOf(created)
	r.pods.add(r, p)
	return p
}

// Start makes a pod and waits until it runs.
func (r *Rig) Start(spec Spec) *Pod {
	r.Helper()
	return r.StartAll(spec)[0]
}

// StartAll makes pods and waits until they all run.
func (r *Rig) StartAll(specs ...Spec) []*Pod {
	r.Helper()
	var pods []*Pod
	for _, spec := range specs {
		pods = append(pods, r.Create(spec))
	}
	for _, p := range pods {
		r.Eventually(p.Name+" runs", p.Running)
	}
	return pods
}

// podList deletes all of a test's pods at once, which is quicker than one by one.
type podList []*Pod

func (l *podList) add(r *Rig, p *Pod) {
	if len(*l) == 0 {
		r.Cleanup(func() { r.Remove(*l...) })
	}
	*l = append(*l, p)
}

// Remove deletes pods, and waits until they and their cgroups are gone.
func (r *Rig) Remove(pods ...*Pod) {
	r.Helper()
	for _, p := range pods {
		p.Delete()
	}
	for _, p := range pods {
		r.Within(3*time.Minute, p.Name+" is gone", p.Gone)
	}
}

// Delete asks for the pod's deletion.
func (p *Pod) Delete() {
	if err := p.r.Client.CoreV1().Pods(p.Namespace).Delete(p.r.Ctx, p.Name,
		metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		p.r.Must(err)
	}
}

// Get returns the pod as the API server has it.
func (p *Pod) Get() (*corev1.Pod, error) {
	return p.r.Client.CoreV1().Pods(p.Namespace).Get(p.r.Ctx, p.Name, metav1.GetOptions{})
}

// Object is Get for a pod that must exist.
func (p *Pod) Object() *corev1.Pod {
	p.r.Helper()
	pod, err := p.Get()
	p.r.Must(err)
	return pod
}

// Running checks that all of the pod's containers run.
func (p *Pod) Running() error {
	pod, err := p.Get()
	if err != nil {
		return err
	}
	waiting := slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool {
		return s.State.Running == nil
	})
	return Want(pod.Status.Phase == corev1.PodRunning && !waiting && pod.Status.PodIP != "",
		"its status is %v", &pod.Status)
}

// Gone checks that the pod and its cgroup are gone.
func (p *Pod) Gone() error {
	if _, err := p.Get(); !apierrors.IsNotFound(err) {
		return fmt.Errorf("the API server answers: %v", err)
	}
	_, err := p.r.ReadFile(p.r.Ctx, p.Dir+"/cgroup.procs")
	return Want(err != nil, "its cgroup is still there")
}

// Label sets the workload class, or removes the label if class is empty.
func (p *Pod) Label(class string) {
	p.r.Helper()
	value := "null"
	if class != "" {
		value = `"` + class + `"`
	}
	p.patch(fmt.Sprintf(`{"metadata":{"labels":{%q:%s}}}`, ClassLabel, value))
}

// Resize changes the first container's CPU in place.
func (p *Pod) Resize(request, limit units.Millicores) {
	p.r.Helper()
	p.patch(
		fmt.Sprintf(`{"spec":{"containers":[{"name":%q,"resources":{"requests":{"cpu":"%v"},"limits":{"cpu":"%v"}}}]}}`,
			MainContainer, request, limit), "resize")
}

// Condition reports whether a condition of the pod is true, and its reason.
func (p *Pod) Condition(name corev1.PodConditionType) (bool, string) {
	for _, c := range p.Object().Status.Conditions {
		if c.Type == name {
			return c.Status == corev1.ConditionTrue, c.Reason
		}
	}
	return false, ""
}

func (p *Pod) patch(patch string, subresource ...string) {
	p.r.Helper()
	_, err := p.r.Client.CoreV1().Pods(p.Namespace).Patch(p.r.Ctx, p.Name, types.StrategicMergePatchType, []byte(patch),
		metav1.PatchOptions{}, subresource...)
	p.r.Must(err)
}

// Signal signals the processes of the first container, such as with "STOP".
func (p *Pod) Signal(name string) {
	p.r.Helper()
	p.r.SignalCgroup(p.State().Main().Dir, name)
}

// Processes lists the ids of the processes at and below a cgroup, which must have some.
func (r *Rig) Processes(dir string) []string {
	r.Helper()
	r.Must(Want(dir != "", "no cgroup is named, which would stand for the whole node"))
	files, err := r.ReadFiles(r.Ctx, dir, "cgroup.procs")
	r.Must(err)
	var ids []string
	for _, file := range slices.Sorted(maps.Keys(files)) {
		ids = append(ids, strings.Fields(files[file])...)
	}
	r.Must(Want(len(ids) > 0, "no process is in %s", dir))
	return ids
}

// SignalCgroup signals the processes at and below a cgroup. It needs neither the API server nor the runtime.
func (r *Rig) SignalCgroup(dir, name string) {
	r.Helper()
	r.Sh(`kill -s "$@"`, append([]string{name}, r.Processes(dir)...)...)
}

// Log returns what the first container has printed.
func (p *Pod) Log() string {
	text, err := p.r.Client.CoreV1().Pods(p.Namespace).GetLogs(p.Name, &corev1.PodLogOptions{}).DoRaw(p.r.Ctx)
	if err != nil {
		return "no log: " + err.Error()
	}
	return string(text)
}
