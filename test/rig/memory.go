package rig

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/workload/report"
)

// Where a pod has the volumes of [Spec.OnDisk] and [Spec.InMemory].
const DiskDir, TmpfsDir = "/disk", "/tmpfs"

// LimitPods has the kubelet reserve all memory but size, until the test ends. It returns what is then allocatable.
func (r *Rig) LimitPods(size units.Bytes) (allocatable units.Bytes) {
	r.Helper()
	_, before := r.nodeMemory()
	r.Cleanup(func() {
		r.Must(r.ReconfigureKubelet(r.Ctx, ""))
		r.Eventually("all memory is allocatable again", func() error {
			_, now := r.nodeMemory()
			return Want(now == before, "%v is", now)
		})
	})
	return r.KeepPodsLimited(size)
}

// KeepPodsLimited is [Rig.LimitPods] for the rest of the node's life, so that a row of tests restarts the kubelet once.
func (r *Rig) KeepPodsLimited(size units.Bytes) (allocatable units.Bytes) {
	r.Helper()
	limited := func() error {
		limit, err := r.MemoryValue(r.Kubepods, r.Pick("memory.limit_in_bytes", "memory.max"))
		_, allocatable = r.nodeMemory()
		inForce := limit == size && allocatable < size
		return cmp.Or(err, Want(inForce, "its limit is %v, and %v is allocatable", limit, allocatable))
	}
	if limited() == nil {
		return allocatable
	}
	capacity, _ := r.nodeMemory()
	r.Must(Want(capacity >= size+units.GiB/2, "the machine has %v of memory: too little to exhaust %v", capacity, size))
	r.Must(r.ReconfigureKubelet(r.Ctx, fmt.Sprintf(`systemReserved: {memory: "%d"}`, int64(capacity-size))))
	r.Eventually("kubepods is limited", limited)
	return allocatable
}

func (r *Rig) nodeMemory() (capacity, allocatable units.Bytes) {
	r.Helper()
	object, err := r.Client.CoreV1().Nodes().Get(r.Ctx, r.Name, metav1.GetOptions{})
	r.Must(err)
	capacity = units.Bytes(object.Status.Capacity.Memory().Value())
	allocatable = units.Bytes(object.Status.Allocatable.Memory().Value())
	return capacity, allocatable
}

// MemoryFile returns the path of a memory control of the cgroup that is at dir for the CPU controller.
func (r *Rig) MemoryFile(dir, name string) string {
	return path.Join(strings.Replace(dir, "/sys/fs/cgroup/cpu/", "/sys/fs/cgroup/memory/", 1), name)
}

// MemoryValue reads such a file.
func (r *Rig) MemoryValue(dir, name string) (units.Bytes, error) {
	text, err := r.ReadFile(r.Ctx, r.MemoryFile(dir, name))
	if err != nil {
		return 0, err
	}
	value, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	if string(text) == "max\n" || value > 1<<62 {
		return units.NoLimit, nil
	}
	return units.Bytes(value), err
}

// MemoryStat returns a line of a cgroup's memory.stat, by its names on v1 and v2, or 0 if the cgroup is gone.
func (r *Rig) MemoryStat(dir, v1, v2 string) units.Bytes {
	text, _ := r.ReadFile(r.Ctx, r.MemoryFile(dir, "memory.stat"))
	_, rest, _ := strings.Cut("\n"+string(text), "\n"+r.Pick("total_"+v1, v2)+" ")
	var value units.Bytes
	_, _ = fmt.Sscan(rest, &value)
	return value
}

// MemoryTotal returns all that is charged at and below a cgroup, or 0 if it is gone. Unlike memory.stat, it is never
// old.
func (r *Rig) MemoryTotal(dir string) units.Bytes {
	total, _ := r.MemoryValue(dir, r.Pick("memory.usage_in_bytes", "memory.current"))
	return total
}

// Cache returns the page cache at and below a cgroup.
func (r *Rig) Cache(dir string) units.Bytes {
	return r.MemoryStat(dir, "active_file", "active_file") + r.MemoryStat(dir, "inactive_file", "inactive_file")
}

// LimitHits counts how often kubepods has reached its limit. The kernel then drops any pod's cache.
func (r *Rig) LimitHits() (hits int64) {
	r.Helper()
	text, err := r.ReadFile(r.Ctx, r.MemoryFile(r.Kubepods, r.Pick("memory.failcnt", "memory.events.local")))
	r.Must(err)
	count := string(text)
	if r.V2 {
		_, count, _ = strings.Cut(count, "\nmax ")
	}
	_, err = fmt.Sscan(count, &hits)
	r.Must(err)
	return hits
}

// BoundFile names the control that the agent bounds a pod with.
func (r *Rig) BoundFile() string { return r.Pick("memory.limit_in_bytes", "memory.high") }

// Bound reads that control of the pod.
func (p *Pod) Bound() (units.Bytes, error) { return p.r.MemoryValue(p.Dir, p.r.BoundFile()) }

// Holding returns a pod that holds some memory, takes orders for more, and does not restart.
func Holding(name string, size units.Bytes, args ...string) Spec {
	s := NewPod(name, append([]string{"memory", "-hold", fmt.Sprint(int64(size / units.MiB))}, args...)...)
	s.Spec.RestartPolicy = corev1.RestartPolicyNever
	return s
}

// Memory adds to the first container's resources. A limit of 0 is none.
func (s Spec) Memory(request, limit units.Bytes) Spec {
	set := func(list *corev1.ResourceList, amount units.Bytes) {
		if *list == nil {
			*list = corev1.ResourceList{}
		}
		if amount > 0 {
			(*list)[corev1.ResourceMemory] = Quantity(amount)
		}
	}
	set(&s.Main().Resources.Requests, request)
	set(&s.Main().Resources.Limits, limit)
	return s
}

// Quantity converts an amount.
func Quantity(amount units.Bytes) resource.Quantity {
	return *resource.NewQuantity(int64(amount), resource.BinarySI)
}

// ResizeMemory changes the first container's memory limit in place.
func (p *Pod) ResizeMemory(limit units.Bytes) {
	p.r.Helper()
	p.patch(fmt.Sprintf(`{"spec":{"containers":[{"name":%q,"resources":{"limits":{"memory":"%d"}}}]}}`, MainContainer,
		limit), "resize")
}

// ClearDisk removes the files of [Spec.OnDisk], and so their cache.
func (r *Rig) ClearDisk() { r.Sh(`rm -f "$1"/*`, node.ScratchDir) }

// OnDisk mounts a folder of the node's disk, which all such pods share. An emptyDir is in memory on a namespace node.
func (s Spec) OnDisk() Spec {
	return s.mount(DiskDir, corev1.VolumeSource{
		HostPath: &corev1.HostPathVolumeSource{Path: node.ScratchDir, Type: new(corev1.HostPathDirectoryOrCreate)},
	})
}

// InMemory mounts a memory-backed emptyDir.
func (s Spec) InMemory() Spec {
	return s.mount(TmpfsDir,
		corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}})
}

func (s Spec) mount(dir string, source corev1.VolumeSource) Spec {
	name := path.Base(dir)
	s.Spec.Volumes = append(s.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	s.Main().VolumeMounts = append(s.Main().VolumeMounts, corev1.VolumeMount{Name: name, MountPath: dir})
	s.Main().SecurityContext = &corev1.SecurityContext{RunAsUser: new(int64(0))}
	return s
}

// Holder is a running pod of [Holding]. Its orders need neither the API server nor the runtime.
type Holder struct {
	*Pod
	address string
}

// StartHolders makes pods of [Holding], and waits until they hold their memory.
func (r *Rig) StartHolders(specs ...Spec) (holders []*Holder) {
	r.Helper()
	for _, p := range r.StartAll(specs...) {
		holders = append(holders, r.HolderOf(p))
	}
	return holders
}

// HolderOf waits until a running pod of [Holding] holds its memory.
func (r *Rig) HolderOf(p *Pod) *Holder {
	r.Helper()
	h := &Holder{p, fmt.Sprintf("%s:%d", p.Object().Status.PodIP, report.MemoryPort)}
	r.Eventually(p.Name+" holds its memory", h.Answers)
	return h
}

// Answers checks that the pod's process is there.
func (h *Holder) Answers() error { return h.order("read", "/dev/null", 0, 0) }

// Hold returns once the pod holds so much. It grows by rate each second or, at 0, as fast as it can fault.
func (h *Holder) Hold(size, rate units.Bytes) error {
	return h.order("hold", "", size, int(rate/units.MiB))
}

// Read has the pod read a file some times. A missing one is made, as a hole.
func (h *Holder) Read(file string, size units.Bytes, times int) error {
	return h.order("read", file, size, times)
}

// Stream is Read without end, and returns at once.
func (h *Holder) Stream(file string, size units.Bytes) error { return h.order("stream", file, size, 0) }

// Use is Stream at so much a second.
func (h *Holder) Use(file string, size, rate units.Bytes) error {
	return h.order("stream", file, size, int(rate/units.MiB))
}

// FillSockets has the pod hold so much more in the buffers of unix sockets.
func (h *Holder) FillSockets(size units.Bytes) error { return h.order("sockets", "", size, 0) }

// LookUpNames has the pod fill so much of the kernel's cache of names, with some that a folder does not have.
func (h *Holder) LookUpNames(dir string, size units.Bytes) error {
	return h.order("names", dir, size, 0)
}

// Write has the pod write a file.
func (h *Holder) Write(file string, size units.Bytes) error { return h.order("write", file, size, 0) }

func (h *Holder) order(what, file string, size units.Bytes, n int) error {
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second) // Nothing refuses a connection to a pod that has ended.
		defer cancel()
		return h.r.Dial(ctx, network, address)
	}
	client := http.Client{Timeout: 3 * time.Minute, Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}
	response, err := client.PostForm(fmt.Sprintf("http://%s/%s/%d/%d", h.address, what, size/units.MiB, n),
		url.Values{"file": {file}})
	if err != nil {
		return fmt.Errorf("%s: %w", h.Name, err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return cmp.Or(err, Want(response.StatusCode == http.StatusOK, "%s answers %s", h.Name, body))
}
