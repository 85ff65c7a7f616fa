//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"gleaner.dev/gleaner/test/node/internal/remote"
)

// kubeletSysctls are machine-wide settings that the kubelet writes unless they have these values.
// The node sees files in their place, so the host's stay as they are.
var kubeletSysctls = map[string]string{
	"vm/overcommit_memory":      "1",
	"vm/panic_on_oom":           "0",
	"kernel/panic":              "10",
	"kernel/panic_on_oops":      "1",
	"kernel/keys/root_maxkeys":  "1000000",
	"kernel/keys/root_maxbytes": "25000000",
}

// scratch holds the files behind the node's mounts.
const scratch = "/run/testnode"

func initNode(encoded string) error {
	var p plan
	if err := json.Unmarshal([]byte(encoded), &p); err != nil {
		return err
	}
	for _, step := range []func(plan) error{mountFolders, mountKernel, mountCgroups} {
		if err := step(p); err != nil {
			return err
		}
	}
	// Only now, or the mounts above would be shared with each other.
	if err := mount("", "/", "", syscall.MS_REC|syscall.MS_SHARED, ""); err != nil {
		return err
	}
	server, err := syscall.ForkExec(self, []string{"noded", "serve", "unix", filepath.Join(remote.Dir, remote.SocketName)},
		&syscall.ProcAttr{Dir: "/", Files: []uintptr{0, 1, 2}, Env: []string{
			"PATH=" + remote.Dir + "/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=" + remote.Dir,
			"CONTAINERD_SUPPRESS_DEPRECATION_WARNINGS=1", // keeps ctr's output parseable
		}})
	if err != nil {
		return fmt.Errorf("start the server: %w", err)
	}
	for {
		pid, err := syscall.Wait4(-1, nil, 0, nil)
		if pid == server || err != nil && !errors.Is(err, syscall.EINTR) {
			return errors.Join(errors.New("the server ended"), err)
		}
	}
}

// mountFolders keeps what the node writes away from the host.
func mountFolders(p plan) error {
	if err := mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""); err != nil {
		return err
	}
	// The working directory keeps the node's folder in reach while mounts cover its path.
	if err := os.Chdir(p.Dir); err != nil {
		return err
	}
	if err := mountEmpty("/run", "/var/log"); err != nil {
		return err
	}
	// These stay readable, since the checkout or the tool cache may be in them.
	for _, folder := range []string{"/etc", "/opt", "/tmp", "/var/lib"} {
		if err := mountOverlay(folder); err != nil {
			return err
		}
	}
	if err := mountEmpty("/var/lib/kubelet", "/var/lib/containerd", "/var/lib/docker", "/var/lib/cni",
		"/etc/docker"); err != nil {
		return err
	}
	return mount(".", remote.Dir, "", syscall.MS_BIND, "")
}

func mountEmpty(folders ...string) error {
	for _, folder := range folders {
		if err := mount("tmpfs", folder, "tmpfs", 0, "mode=755"); err != nil {
			return err
		}
	}
	return nil
}

func mountOverlay(folder string) error {
	info, err := os.Stat(folder)
	if err != nil {
		return err
	}
	upper, work := filepath.Join(scratch, folder, "upper"), filepath.Join(scratch, folder, "work")
	if err := errors.Join(os.MkdirAll(upper, 0o755), os.MkdirAll(work, 0o755), os.Chmod(upper, info.Mode())); err != nil {
		return err
	}
	return mount("overlay", folder, "overlay", 0, fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s", folder, upper, work))
}

func mountKernel(plan) error {
	if err := errors.Join(mount("proc", "/proc", "proc", 0, ""), mount("sysfs", "/sys", "sysfs", 0, "")); err != nil {
		return err
	}
	for name, value := range kubeletSysctls {
		if err := write(scratch, filepath.Base(name), value+"\n"); err != nil {
			return err
		}
		err := syscall.Mount(filepath.Join(scratch, filepath.Base(name)), "/proc/sys/"+name, "", syscall.MS_BIND, "")
		if err != nil {
			return fmt.Errorf("cover the sysctl %s: %w", name, err)
		}
	}
	return nil
}

func mountCgroups(p plan) error {
	if len(p.Cgroups) == 0 {
		return fmt.Errorf("no cgroup hierarchy is mounted under %s", cgroupRoot)
	}
	if !p.Cgroups[0].unified() {
		if err := mountEmpty(cgroupRoot); err != nil {
			return err
		}
	}
	for _, group := range p.Cgroups {
		if err := group.mountInside(); err != nil {
			return err
		}
	}
	return nil
}

// mount mounts on a folder, which it makes if need be.
func mount(source, folder, kind string, flags uintptr, options string) error {
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	if err := syscall.Mount(source, folder, kind, flags, options); err != nil {
		return fmt.Errorf("mount %s (%s) on %s: %w", kind, options, folder, err)
	}
	return nil
}
