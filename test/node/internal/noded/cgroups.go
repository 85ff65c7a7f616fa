//go:build linux

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const cgroupRoot = "/sys/fs/cgroup"

// A cgroup is the node's root in one hierarchy.
type cgroup struct {
	Mount       string // where the hierarchy is mounted, on the host and on the node
	Controllers string // such as "cpu,cpuacct" or "name=systemd"; empty on v2
	Path        string // on the host
}

func (c cgroup) has(controller string) bool {
	return slices.Contains(strings.Split(c.Controllers, ","), controller)
}

// unified says whether the host runs cgroup v2 alone.
func (c cgroup) unified() bool { return c.Mount == cgroupRoot }

// planCgroups names a child of the caller's cgroup in each hierarchy. On a v2 host a cgroup with
// processes can't pass controllers on, so there it names a child of the root.
func planCgroups(name string) ([]cgroup, error) {
	if _, err := os.Stat(filepath.Join(cgroupRoot, "cgroup.controllers")); err == nil {
		return []cgroup{{Mount: cgroupRoot, Path: filepath.Join(cgroupRoot, name)}}, nil
	}
	memberships, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	var cgroups []cgroup
	for line := range strings.Lines(string(memberships)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3) // 4:cpu,cpuacct:/user.slice
		if len(fields) != 3 {
			return nil, fmt.Errorf("/proc/self/cgroup has the odd line %q", line)
		}
		folder := strings.TrimPrefix(fields[1], "name=")
		if folder == "" {
			folder = "unified"
		}
		mount := filepath.Join(cgroupRoot, folder)
		// A container without a cgroup namespace has its own cgroup mounted as the root.
		for _, parent := range []string{filepath.Join(mount, fields[2]), mount} {
			if _, err := os.Stat(filepath.Join(parent, "cgroup.procs")); err == nil {
				cgroups = append(cgroups, cgroup{Mount: mount, Controllers: fields[1], Path: filepath.Join(parent, name)})
				break
			}
		}
	}
	return cgroups, nil
}

// create makes the cgroup, with the weight of one busy thread per CPU.
func (c cgroup) create() error {
	if c.unified() {
		if err := delegate(cgroupRoot); err != nil {
			return err
		}
	}
	if err := c.makeChild(c.Path); err != nil {
		return fmt.Errorf("%w; the test node needs a writable %s", err, cgroupRoot)
	}
	switch {
	case c.unified():
		return write(c.Path, "cpu.weight", strconv.Itoa(min(100*runtime.NumCPU(), 10000)))
	case c.has("cpu"):
		return write(c.Path, "cpu.shares", strconv.Itoa(1024*runtime.NumCPU()))
	}
	return nil
}

func (c cgroup) makeChild(path string) error {
	if err := os.Mkdir(path, 0o755); err != nil || !c.has("cpuset") {
		return err
	}
	// A new v1 cpuset is empty, and takes no process.
	for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
		value, err := os.ReadFile(filepath.Join(filepath.Dir(path), file))
		if err != nil {
			return err
		}
		if err := write(path, file, string(value)); err != nil {
			return err
		}
	}
	return nil
}

// mountInside mounts the hierarchy on the node, and moves the caller to a cgroup beside the pods',
// as a real node's daemons are.
func (c cgroup) mountInside() error {
	kind := "cgroup"
	switch {
	case c.Controllers == "":
		kind = "cgroup2"
	case strings.HasPrefix(c.Controllers, "name="):
		c.Controllers = "none," + c.Controllers
	}
	if err := mount(kind, c.Mount, kind, 0, c.Controllers); err != nil {
		return err
	}
	if controllers := strings.Split(filepath.Base(c.Mount), ","); len(controllers) > 1 {
		for _, controller := range controllers {
			if err := os.Symlink(filepath.Base(c.Mount), filepath.Join(cgroupRoot, controller)); err != nil {
				return err
			}
		}
	}
	system := filepath.Join(c.Mount, "system")
	if err := c.makeChild(system); err != nil {
		return err
	}
	if err := join(system); err != nil || !c.unified() {
		return err
	}
	return delegate(c.Mount)
}

// delegate passes the controllers that the kubelet needs on to a v2 cgroup's children.
func delegate(path string) error {
	available, err := os.ReadFile(filepath.Join(path, "cgroup.controllers"))
	if err != nil {
		return err
	}
	for controller := range strings.FieldsSeq(string(available)) {
		if !slices.Contains([]string{"cpu", "cpuset", "memory", "pids", "hugetlb", "io"}, controller) {
			continue
		}
		if err := write(path, "cgroup.subtree_control", "+"+controller); err != nil {
			return fmt.Errorf("%w; in a container, move the root cgroup's processes to a child first", err)
		}
	}
	return nil
}

// thaw wakes paused containers, which on v1 can't die while they are frozen.
func (c cgroup) thaw() {
	if c.has("freezer") {
		for _, path := range c.tree() {
			_ = write(path, "freezer.state", "THAWED") // the guard tries again
		}
	}
}

func (c cgroup) remove() error {
	deadline := time.Now().Add(30 * time.Second)
	for _, path := range slices.Backward(c.tree()) {
		err := syscall.Rmdir(path)
		for errors.Is(err, syscall.EBUSY) && time.Now().Before(deadline) {
			time.Sleep(20 * time.Millisecond)
			err = syscall.Rmdir(path)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("remove the cgroup %s: %w", path, err)
		}
	}
	return nil
}

// tree lists the cgroup and those below it, parents first.
func (c cgroup) tree() []string {
	var paths []string
	_ = filepath.WalkDir(c.Path, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

func join(path string) error { return write(path, "cgroup.procs", "0") }

func write(dir, file, value string) error {
	return os.WriteFile(filepath.Join(dir, file), []byte(value), 0o644)
}
