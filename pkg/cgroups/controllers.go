package cgroups

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

// Controller is one of the kernel's cgroup controllers.
type Controller string

// The controllers that the kubelet makes a pod's cgroups for, by their names on v1.
const (
	CPU     Controller = "cpu"
	CPUAcct Controller = "cpuacct"
	CPUSet  Controller = "cpuset"
	Memory  Controller = "memory"
	BlkIO   Controller = "blkio"
	PIDs    Controller = "pids"
)

// unified is the v2 tree that a hybrid host has beside the controllers. It has the pressure files.
const unified Controller = "unified"

// DirOf returns the group's directory in a controller's hierarchy. On v2 all controllers share one. On
// v1 it does not exist if the controller is not mounted.
func (g *Group) DirOf(c Controller) string {
	if c == CPU || g.tree.Version == V2 {
		return g.dir
	}
	return filepath.Join(g.tree.mount(c), g.path)
}

func (g *Group) file(c Controller, name string) string { return g.DirOf(c) + "/" + name }

func (t *Tree) mount(c Controller) string {
	return filepath.Join(t.root, byVersion(t, cmp.Or(t.mounts[c], string(c)), ""))
}

// findMounts reads the names below a v1 root, where one such as "cpu,cpuacct" holds several controllers.
// A link is taken only for want of the directory itself.
func findMounts(root string) map[Controller]string {
	mounts := map[Controller]string{}
	entries, _ := os.ReadDir(root) // The caller reports that no controller is there.
	for _, entry := range entries {
		for name := range strings.SplitSeq(entry.Name(), ",") {
			if entry.IsDir() || mounts[Controller(name)] == "" {
				mounts[Controller(name)] = entry.Name()
			}
		}
	}
	return mounts
}
