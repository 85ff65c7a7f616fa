package cgroups

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

var containerID = strings.Repeat("0123abcd", 8)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t testing.TB, content string, path ...string) {
	t.Helper()
	file := filepath.Join(path...)
	must(t, os.MkdirAll(filepath.Dir(file), 0o700))
	must(t, os.WriteFile(file, []byte(content+"\n"), 0o600))
}

func TestEveryLayoutIsDetected(t *testing.T) {
	mounts := map[string]struct {
		version              Version
		cpu, cpuacct, marker string
	}{
		"v1, one mount":  {V1, "cpu,cpuacct", "cpu,cpuacct", "memory/tasks"},
		"v1, two mounts": {V1, "cpu", "cpuacct", "memory/tasks"},
		"hybrid":         {V1, "cpu,cpuacct", "cpu,cpuacct", "unified/cgroup.controllers"},
		"v2":             {V2, "", "", "cgroup.controllers"},
	}
	guaranteed, burstable := PodRef{"a-b", corev1.PodQOSGuaranteed}, PodRef{"a-b", corev1.PodQOSBurstable}
	names := map[string]struct {
		driver         Driver
		ref            PodRef
		pod, container string
	}{
		"cgroupfs":             {Cgroupfs, burstable, "kubepods/burstable/poda-b", "ID"},
		"cgroupfs, Guaranteed": {Cgroupfs, guaranteed, "kubepods/poda-b", "ID"},
		"cgroupfs, CRI-O":      {Cgroupfs, PodRef{"a-b", corev1.PodQOSBestEffort}, "kubepods/besteffort/poda-b", "crio-ID"},
		"cgroupfs, nested":     {Cgroupfs, guaranteed, "docker/1/kubelet/kubepods/poda-b", "ID"},
		"static pod": {
			Systemd, PodRef{"9f86d081", corev1.PodQOSGuaranteed}, "kubepods.slice/kubepods-pod9f86d081.slice",
			"cri-containerd-ID.scope",
		},
		"systemd, CRI-O": {
			Systemd, burstable, "kubepods.slice/kubepods-burstable.slice/kubepods-burstable-poda_b.slice", "crio-ID.scope",
		},
		"systemd, Docker": {Systemd, guaranteed, "kubepods.slice/kubepods-poda_b.slice", "docker-ID.scope"},
		"kind": {
			Systemd, burstable,
			"kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-burstable.slice/kubelet-kubepods-burstable-poda_b.slice",
			"cri-containerd-ID.scope",
		},
	}
	for mountName, m := range mounts {
		for name, n := range names {
			t.Run(mountName+"/"+name, func(t *testing.T) {
				root, container := t.TempDir(), filepath.Join(n.pod, strings.Replace(n.container, "ID", containerID, 1))
				put(t, "", root, m.marker)
				throttled := map[Version]string{V1: "throttled_time 3000000", V2: "throttled_usec 3000"}[m.version]
				put(t, "usage_usec 7000\nnr_periods 9\nnr_throttled 4\n"+throttled, root, m.cpu, container, "cpu.stat")
				put(t, "", root, m.cpu, n.pod, "crio-conmon-"+strings.Repeat("f", 64)+".scope", "cpu.stat")
				if m.version == V1 {
					put(t, "7000000", root, m.cpuacct, container, "cpuacct.usage")
					put(t, "0-2,5", root, "cpuset", container, "cpuset.effective_cpus")
				} else {
					put(t, "0-2,5", root, container, "cpuset.cpus.effective")
				}

				tree, err := Open(root)
				must(t, err)
				refs, err := tree.Pods()
				must(t, err)
				if tree.Version != m.version || tree.Driver != n.driver || !slices.Equal(refs, []PodRef{n.ref}) {
					t.Fatalf("got %s, %s and pods %v", tree.Version, tree.Driver, refs)
				}
				containers, err := tree.Pod(n.ref).Containers()
				must(t, err)
				g := containers[containerID]
				if len(containers) != 1 || g == nil || g.Dir() != filepath.Join(root, m.cpu, container) {
					t.Fatalf("got containers %v", containers)
				}
				defer g.Close()
				wantCountersOfLayout(t, g)
			})
		}
	}
}

func wantCountersOfLayout(t *testing.T, g *Group) {
	if got, err := g.Usage(); err != nil || got != 7*time.Millisecond {
		t.Errorf("usage: %v, %v", got, err)
	}
	if got, err := g.Throttling(); err != nil || got != (Throttling{9, 4, 3 * time.Millisecond}) {
		t.Errorf("throttling: %v, %v", got, err)
	}
	if got, err := g.CPUs(); err != nil || got.String() != "0-2,5" {
		t.Errorf("CPUs: %v, %v", got, err)
	}
}

func TestAnEmptyTreeOfTheOtherDriverIsPassedOver(t *testing.T) {
	root := t.TempDir()
	put(t, "", root, "cgroup.controllers")
	put(t, "", root, "kubepods/burstable/cpu.stat")
	put(t, "", root, "kubepods.slice/kubepods-poda.slice/cpu.stat")
	tree, err := Open(root)
	must(t, err)
	if tree.Driver != Systemd || tree.HasIdle() || tree.Writable() {
		t.Fatalf("driver %s, idle class %t, writable %t", tree.Driver, tree.HasIdle(), tree.Writable())
	}
	put(t, "0", root, "kubepods.slice/cpu.idle")
	put(t, "100", root, "kubepods.slice/cpu.weight")
	if !tree.HasIdle() || !tree.Writable() {
		t.Fatalf("idle class %t, writable %t", tree.HasIdle(), tree.Writable())
	}
}

func TestOpenSaysWhatIsMissing(t *testing.T) {
	for file, want := range map[string]string{"cpu/tasks": "holds neither", "cgroup.controllers": "no kubepods cgroup"} {
		root := t.TempDir()
		put(t, "", root, file)
		if _, err := Open(root); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), root) {
			t.Errorf("with only %s: %v", file, err)
		}
	}
}

// FuzzDirectoryNames checks that what is listed can be found again, and that no id leaves its parent.
func FuzzDirectoryNames(f *testing.F) {
	for _, name := range []string{
		"poda-b", "kubepods-poda_b.slice", "kubepods-poda-b.slice", "kubepods-poda", "pod", "../../x", "crio-" + containerID,
	} {
		f.Add(name, false)
		f.Add(name, true)
	}
	f.Fuzz(func(t *testing.T, name string, systemd bool) {
		tree := &Tree{Version: V2, Driver: Cgroupfs, root: t.TempDir(), kubepods: "kubepods"}
		if systemd {
			tree.Driver, tree.kubepods = Systemd, "kubepods.slice"
		}
		parent := tree.QoS(corev1.PodQOSGuaranteed)
		if dir := tree.Pod(PodRef{name, corev1.PodQOSGuaranteed}).Dir(); filepath.Dir(dir) != parent.Dir() {
			t.Fatalf("the id %q leads to %s", name, dir)
		}
		dir := filepath.Join(parent.Dir(), "x"+name)
		if strings.Contains(name, "/") || os.MkdirAll(dir, 0o700) != nil ||
			os.Rename(dir, filepath.Join(parent.Dir(), name)) != nil {
			return // No directory can have this name.
		}
		refs, err := tree.Pods()
		must(t, err)
		for _, ref := range refs {
			if ref.ID == "" || !exists(tree.Pod(ref).Dir()) {
				t.Errorf("%q is listed as %+v, which is not its name", name, ref)
			}
		}
		containers, err := parent.Containers()
		must(t, err)
		for id, g := range containers {
			if len(id) != 64 || strings.Contains(name, "conmon") || !strings.Contains(name, id) || !exists(g.Dir()) {
				t.Errorf("%q is listed as container %q", name, id)
			}
		}
	})
}

func TestAPodIsFoundForAnyController(t *testing.T) {
	const pod = "kubepods/burstable/poda"
	for name, want := range map[string]map[Controller]string{
		"v2": {CPU: "", Memory: "", BlkIO: "", "pids": ""},
		"v1": {CPU: "cpu,cpuacct", CPUAcct: "cpu,cpuacct", Memory: "memory", BlkIO: "blkio", "net_prio": "net_cls,net_prio"},
	} {
		root := t.TempDir()
		for _, mount := range want {
			put(t, "", root, mount, pod, "cgroup.procs")
		}
		if name == "v2" {
			put(t, "", root, "cgroup.controllers")
		} else { // As systemd makes them.
			must(t,
				errors.Join(os.Symlink("cpu,cpuacct", filepath.Join(root, "cpu")),
					os.Symlink("cpu,cpuacct", filepath.Join(root, "cpuacct"))))
			want["hugetlb"] = "hugetlb" // It is not mounted, and must not pass for another.
		}
		tree, err := Open(root)
		must(t, err)
		for controller, mount := range want {
			if got := tree.Pod(PodRef{"a", corev1.PodQOSBurstable}).DirOf(controller); got != filepath.Join(root, mount, pod) {
				t.Errorf("%s, %s: got %s", name, controller, got)
			}
		}
	}
}
