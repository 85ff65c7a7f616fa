package cgroups

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
)

// Version is the cgroup interface that holds the CPU controller. On a hybrid host that is V1.
type Version string

// The cgroup versions.
const (
	V1 Version = "v1"
	V2 Version = "v2"
)

// byVersion returns what holds on the tree's version.
func byVersion[T any](t *Tree, v1, v2 T) T {
	if t.Version == V1 {
		return v1
	}
	return v2
}

// Driver is the kubelet's cgroup driver, which decides how cgroups are named.
type Driver string

// The cgroup drivers.
const (
	Cgroupfs Driver = "cgroupfs"
	Systemd  Driver = "systemd"
)

// maxNesting is how many levels below the mount point Open looks for kubepods.
const maxNesting = 5

// Tree is the kubelet's part of a node's cgroups.
type Tree struct {
	Version Version
	Driver  Driver

	// root is where the cgroups are mounted. On v1, mounts holds the name of each controller's folder in it.
	root   string
	mounts map[Controller]string
	// kubepods is the cgroup of all pods, relative to a mount.
	kubepods string
}

// Open detects the layout below mount, which is usually /sys/fs/cgroup.
func Open(mount string) (*Tree, error) {
	t := &Tree{Version: V2, Driver: Cgroupfs, root: mount}
	if !exists(filepath.Join(mount, "cgroup.controllers")) {
		t.Version = V1
		t.mounts = findMounts(mount)
		if t.mounts[CPU] == "" || t.mounts[CPUAcct] == "" {
			return nil, fmt.Errorf("%q holds neither a cgroup v2 tree nor the v1 cpu and cpuacct controllers", mount)
		}
	}
	found := t.findKubepods()
	if found == nil {
		return nil, fmt.Errorf(
			"no kubepods cgroup below %q: no kubelet has run here, or this is a container's own view", t.mount(CPU))
	}
	return found, nil
}

// findKubepods takes the shallowest kubepods cgroup. A change of driver leaves an empty one behind,
// so of two at one depth it takes the one with more pods.
func (t Tree) findKubepods() *Tree {
	level := []string{""}
	for range maxNesting {
		var next []string
		var best *Tree
		most := -1
		for _, parent := range level {
			names, _ := subdirectories(filepath.Join(t.mount(CPU), parent)) // What vanished holds no kubepods.
			for _, name := range names {
				candidate := t
				candidate.kubepods = filepath.Join(parent, name)
				if name == "kubepods.slice" || strings.HasSuffix(name, "-kubepods.slice") {
					candidate.Driver = Systemd
				} else if name != "kubepods" {
					next = append(next, candidate.kubepods)
					continue
				}
				if pods, _ := candidate.Pods(); len(pods) > most {
					best, most = &candidate, len(pods)
				}
			}
		}
		if best != nil {
			return best
		}
		level = next
	}
	return nil
}

// QoS returns the cgroup that holds the pods of a class. Guaranteed pods have no level of their
// own: for them it is kubepods, whose usage covers every pod.
func (t *Tree) QoS(class corev1.PodQOSClass) *Group {
	if class == corev1.PodQOSGuaranteed {
		return t.group(t.kubepods)
	}
	return t.group(t.child(t.kubepods, strings.ToLower(string(class))))
}

// BesidePods returns the cgroups that compete with kubepods for the CPUs, such as system.slice.
func (t *Tree) BesidePods() (groups []*Group) {
	parent := filepath.Dir(t.kubepods)
	names, _ := subdirectories(filepath.Join(t.mount(CPU), parent)) // Open has listed it, and it outlasts kubepods.
	for _, name := range names {
		if name != filepath.Base(t.kubepods) {
			groups = append(groups, t.group(filepath.Join(parent, name)))
		}
	}
	return groups
}

// PodRef names a pod's cgroup.
type PodRef struct {
	// ID is the pod's UID or, for a static pod, its kubernetes.io/config.hash.
	ID  string
	QoS corev1.PodQOSClass
}

// Pod returns a pod's cgroup, which need not exist yet.
func (t *Tree) Pod(ref PodRef) *Group {
	// The hash of a static pod comes from an annotation, and must not be able to name another path.
	id := strings.ReplaceAll(ref.ID, "/", "%")
	if t.Driver == Systemd {
		id = strings.ReplaceAll(id, "-", "_")
	}
	return t.group(t.child(t.QoS(ref.QoS).path, "pod"+id))
}

// Classes lists the QoS classes, whose cgroups hold the pods'.
var Classes = []corev1.PodQOSClass{corev1.PodQOSGuaranteed, corev1.PodQOSBurstable, corev1.PodQOSBestEffort}

// Pods lists the pod cgroups that exist.
func (t *Tree) Pods() ([]PodRef, error) {
	var refs []PodRef
	for _, class := range Classes {
		names, err := subdirectories(t.QoS(class).Dir())
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, name := range names {
			if ref, ok := t.PodNamed(class, name); ok {
				refs = append(refs, ref)
			}
		}
	}
	return refs, nil
}

// PodNamed returns the pod that a name in the cgroup of a QoS class stands for, if it stands for one.
func (t *Tree) PodNamed(class corev1.PodQOSClass, name string) (PodRef, bool) {
	id, ok := strings.CutPrefix(name, strings.TrimSuffix(filepath.Base(t.child(t.QoS(class).path, "pod")), ".slice"))
	if t.Driver == Systemd {
		id = strings.ReplaceAll(strings.TrimSuffix(id, ".slice"), "_", "-")
	}
	// A name that does not lead back to its directory is not the kubelet's.
	ref := PodRef{ID: id, QoS: class}
	return ref, ok && id != "" && filepath.Base(t.Pod(ref).path) == name
}

// HasIdle reports whether the kernel has the idle class for cgroups, which came with Linux 5.15.
func (t *Tree) HasIdle() bool { return exists(filepath.Join(t.mount(CPU), t.kubepods, "cpu.idle")) }

// Writable reports whether this process may write to the tree. It writes nothing to find out.
func (t *Tree) Writable() bool {
	return unix.Access(t.QoS(corev1.PodQOSGuaranteed).WeightFile(), unix.W_OK) == nil
}

// child names a cgroup below parent. A systemd slice repeats its parent's name as a prefix.
func (t *Tree) child(parent, name string) string {
	if t.Driver == Systemd {
		name = strings.TrimSuffix(filepath.Base(parent), ".slice") + "-" + name + ".slice"
	}
	return filepath.Join(parent, name)
}

func (t *Tree) group(path string) *Group {
	return &Group{tree: t, path: path, dir: filepath.Join(t.mount(CPU), path)}
}

func subdirectories(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// linksOfLeaf are those of a directory without children. Each child adds one, and counting costs less than a listing.
const linksOfLeaf = 2

// areAllDescendants reports whether an earlier answer of descendants still holds.
func areAllDescendants(dir string, paths []string) bool {
	children := 0
	for _, path := range slices.Concat([]string{""}, paths) {
		var info unix.Stat_t
		if unix.Stat(dir+"/"+path, &info) != nil {
			return false
		}
		children += int(info.Nlink) - linksOfLeaf
	}
	return children == len(paths)
}

// descendants returns the paths of all directories below dir, relative to it. It passes over those that go meanwhile.
func descendants(dir string) ([]string, error) {
	children, err := subdirectories(dir)
	paths := slices.Clone(children)
	for _, child := range children {
		var info unix.Stat_t
		if unix.Stat(dir+"/"+child, &info) == nil && info.Nlink == linksOfLeaf {
			continue
		}
		below, unlisted := descendants(dir + "/" + child)
		for _, path := range below {
			paths = append(paths, child+"/"+path)
		}
		if !errors.Is(unlisted, fs.ErrNotExist) {
			err = cmp.Or(err, unlisted)
		}
	}
	return paths, err
}

func exists(path string) bool { return unix.Access(path, unix.F_OK) == nil }
