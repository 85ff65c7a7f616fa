package cgroups

import (
	"path/filepath"
)

// innerName is the child of a container's cgroup in which crun runs the processes. crun limits both.
const innerName = "container"

// findInner returns crun's child of a container's cgroup, or nil. The runtime makes it before the
// container runs, so it is looked for only until it is found, or the container is given a quota.
func (g *Group) findInner() *Group {
	if g.isContainer && !g.innerIsKnown && g.inner == nil && exists(g.file(CPU, innerName)) {
		g.inner = g.tree.group(filepath.Join(g.path, innerName))
	}
	return g.inner
}

// HasInner reports whether a container's processes run one level below its cgroup, as under crun.
// The group's bandwidth and throttling then cover both levels.
func (g *Group) HasInner() bool { return g.findInner() != nil }

// Nested returns the cgroups that a container has made below its own, as Docker or systemd in a
// container do, by their paths below the group. Close each after use.
func (g *Group) Nested() (map[string]*Group, error) {
	nested := map[string]*Group{}
	paths, err := descendants(g.dir)
	for _, path := range paths {
		if path != innerName {
			nested[path] = g.Below(path)
		}
	}
	return nested, err
}

// Below returns the cgroup at a path that [Group.Nested] gave. No path leads out of the group.
func (g *Group) Below(path string) *Group {
	return g.tree.group(filepath.Join(g.path, filepath.Clean("/"+path)))
}
