package rig

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	criapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/node"
)

// Cgroup is the CPU controls of one cgroup.
type Cgroup struct {
	Dir    string
	Idle   bool
	Weight int
	units.Bandwidth
}

// Container is a running container.
type Container struct {
	Cgroup
	ID string
	// Children are the cgroups below its own, in the order of their paths. Under systemd, crun runs the processes in one.
	Children []Cgroup
	// Stored is the runtime's own record, in which "not set" reads as no quota and 100 ms.
	Stored units.Bandwidth
}

// Limit returns the most CPU that the container's processes can use, or 0 for no limit: the least of
// its own cgroup's limit and its children's.
func (c Container) Limit() units.Millicores {
	least := c.Cgroup.Limit()
	for _, child := range c.Children {
		least = units.Tightest(least, child.Limit())
	}
	return least
}

// Innermost returns the cgroup that holds the container's processes.
func (c Container) Innermost() Cgroup {
	if len(c.Children) == 0 {
		return c.Cgroup
	}
	return c.Children[len(c.Children)-1]
}

func (c Container) String() string {
	text := c.Cgroup.String()
	for _, child := range c.Children {
		text += fmt.Sprintf(" [%s: %v]", strings.TrimPrefix(child.Dir, c.Dir+"/"), child)
	}
	return fmt.Sprintf("%s stored=%v", text, c.Stored)
}

// State is a pod's cgroup and its running containers, by name.
type State struct {
	Cgroup
	Containers map[string]Container
}

// Main returns the first container.
func (s State) Main() Container { return s.Containers[MainContainer] }

// String holds every value and no id, so that equal strings mean equal settings.
func (s State) String() string {
	text := s.Cgroup.String()
	for _, name := range slices.Sorted(maps.Keys(s.Containers)) {
		text += fmt.Sprintf("; %s: %v", name, s.Containers[name])
	}
	return text
}

func (c Cgroup) String() string {
	return fmt.Sprintf("idle=%t weight=%d quota=%v", c.Idle, c.Weight, c.Bandwidth)
}

// QoSDir returns the cgroup that holds a class's pods.
func (r *Rig) QoSDir(class corev1.PodQOSClass) string {
	switch name := strings.ToLower(string(class)); {
	case class == corev1.PodQOSGuaranteed:
		return r.Kubepods
	case r.Kind == node.Virtual:
		return r.Kubepods + "/kubepods-" + name + ".slice"
	default:
		return r.Kubepods + "/" + name
	}
}

// Pick returns the name of a cgroup file, or a value, for the node's cgroup version.
func (r *Rig) Pick(v1, v2 string) string {
	if r.V2 {
		return v2
	}
	return v1
}

// WeightOf returns the weight that the kubelet gives a request.
func (r *Rig) WeightOf(request units.Millicores) int {
	shares := max(int(request)*1024/1000, 2)
	if r.V2 {
		return 1 + (shares-2)*9999/262142
	}
	return shares
}

// Cgroups reads the cgroups at and below dir, by directory.
func (r *Rig) Cgroups(dir string) (map[string]Cgroup, error) {
	files, err := r.ReadFiles(r.Ctx, dir, "cpu.idle", "cpu.shares", "cpu.weight", "cpu.max", "cpu.cfs_quota_us",
		"cpu.cfs_period_us")
	groups := map[string]Cgroup{}
	for path, text := range files {
		dir, name := path[:strings.LastIndex(path, "/")], path[strings.LastIndex(path, "/")+1:]
		first, second, _ := strings.Cut(strings.TrimSpace(text), " ")
		number, _ := strconv.Atoi(strings.Replace(first, "max", "-1", 1))
		g := groups[dir]
		switch g.Dir = dir; name {
		case "cpu.idle":
			g.Idle = number == 1
		case "cpu.shares", "cpu.weight":
			g.Weight = number
		case "cpu.cfs_period_us":
			g.Period = units.Microseconds(number)
		case "cpu.max":
			period, _ := strconv.Atoi(second)
			g.Period = units.Microseconds(period)
			fallthrough
		default:
			g.Quota = units.Microseconds(number)
		}
		groups[dir] = g
	}
	return groups, err
}

// CgroupAt reads one cgroup.
func (r *Rig) CgroupAt(dir string) (Cgroup, error) {
	groups, err := r.Cgroups(dir)
	group, ok := groups[dir]
	return group, cmp.Or(err, Want(ok, "there is no cgroup %s", dir))
}

// SetQuota overwrites a cgroup's quota, as another agent would.
func (r *Rig) SetQuota(dir string, quota units.Microseconds) error {
	value := strconv.FormatInt(int64(quota), 10)
	if quota == units.NoQuota {
		value = r.Pick("-1", "max")
	}
	return r.WriteFile(r.Ctx, dir+"/"+r.Pick("cpu.cfs_quota_us", "cpu.max"), []byte(value))
}

// Read returns the pod's state. It needs the API server and the runtime.
func (p *Pod) Read() (State, error) {
	pod, err := p.Get()
	if err != nil {
		return State{}, err
	}
	groups, err := p.r.Cgroups(p.Dir)
	if err != nil || groups[p.Dir].Dir == "" {
		return State{}, cmp.Or(err, fmt.Errorf("%s has no cgroup at %s", p.Name, p.Dir))
	}
	ctx, cancel := context.WithTimeout(p.r.Ctx, 10*time.Second)
	defer cancel()
	state := State{Cgroup: groups[p.Dir], Containers: map[string]Container{}}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses,
		pod.Status.EphemeralContainerStatuses) {
		if status.State.Running == nil {
			continue
		}
		c := Container{ID: strings.TrimPrefix(status.ContainerID, "containerd://")}
		for _, dir := range slices.Sorted(maps.Keys(groups)) {
			switch {
			case !strings.Contains(dir, c.ID):
			case c.Dir == "":
				c.Cgroup = groups[dir]
			default:
				c.Children = append(c.Children, groups[dir])
			}
		}
		record, err := p.r.cri.ContainerStatus(ctx, &criapi.ContainerStatusRequest{ContainerId: c.ID})
		if err != nil || c.Dir == "" {
			return State{}, cmp.Or(err, fmt.Errorf("container %s has no cgroup", status.Name))
		}
		stored := record.GetStatus().GetResources().GetLinux()
		c.Stored = units.Bandwidth{
			Quota:  cmp.Or(units.Microseconds(stored.GetCpuQuota()), units.NoQuota),
			Period: cmp.Or(units.Microseconds(stored.GetCpuPeriod()), units.DefaultPeriod),
		}
		state.Containers[status.Name] = c
	}
	return state, Want(len(state.Containers) > 0, "%s has no running container", p.Name)
}

// State is Read for a pod that must be running.
func (p *Pod) State() (state State) {
	p.r.Helper()
	p.Await("can be read", func(s State) bool { state = s; return true })
	return state
}

// Await polls the pod until its state is as described.
func (p *Pod) Await(what string, ok func(State) bool) {
	p.r.Helper()
	p.r.Eventually(p.Name+" "+what, func() error { return p.Check(ok) })
}

// Check reads the pod once.
func (p *Pod) Check(ok func(State) bool) error {
	state, err := p.Read()
	if err != nil {
		return err
	}
	return Want(ok(state), "%s has %v", p.Name, state)
}

// AwaitSame waits until the pod has exactly the settings of own.
func (p *Pod) AwaitSame(own State) {
	p.r.Helper()
	p.Await("is back at "+own.String(), Same(own))
}

// Same accepts a state with exactly the settings of own.
func Same(own State) func(State) bool {
	return func(s State) bool { return s.String() == own.String() }
}

// AwaitHeld waits until the pod is in the idle class, and each of its containers has been admitted
// through the runtime.
func (p *Pod) AwaitHeld() {
	p.r.Helper()
	p.Await("is held back", func(s State) bool { return p.r.HasLowestPriority(s.Cgroup) && p.r.Admitted(s) })
}

// UsesIdleClass is false where the agent must do without: the kubelet of 1.37 would misread the weight of 0 that Linux
// 6.1 shows for it.
func (r *Rig) UsesIdleClass() bool { return !r.OldKernel || r.Kubernetes == node.Kubernetes134 }

// HasLowestPriority accepts a cgroup in the idle class, or at the lowest weight where that class is not to be used.
func (r *Rig) HasLowestPriority(g Cgroup) bool {
	if r.UsesIdleClass() {
		return g.Idle
	}
	return !g.Idle && g.Weight == r.WeightOf(0)
}

// Admitted accepts a state whose containers all have a quota, and at most the minimum on record.
func (r *Rig) Admitted(s State) bool {
	for _, c := range s.Containers {
		if c.Limit() == 0 || !r.MinimumOnRecord(c) {
			return false
		}
	}
	return true
}

// MinimumOnRecord reports whether the runtime has at most the minimum on record. Under systemd, crun cannot
// take a quota away again, so there a container that has no limit may stay without one.
func (r *Rig) MinimumOnRecord(c Container) bool {
	if c.Stored.Limit() == 0 {
		return r.Kind == node.Virtual && len(c.Children) > 0
	}
	return c.Stored.Limit() <= r.Minimum()
}

// NoLedgerCopies checks that no cgroup of the pods, or above them, has an extended attribute of the agent's.
func (r *Rig) NoLedgerCopies() error {
	found, err := r.Run(r.Ctx, "workload", "xattrs", r.Kubepods)
	return cmp.Or(err, Want(!strings.Contains(found, "user.gleaner."), "cgroups have these attributes:\n%s", found))
}

// WatchWrites has the kernel report every write to the CPU controls at and below some cgroups. The
// function that it returns lists the files written so far.
func (r *Rig) WatchWrites(dirs ...string) func() []string {
	r.Helper()
	process, err := r.Spawn(r.Ctx, append([]string{"workload", "writes"}, dirs...)...)
	r.Must(err)
	r.Cleanup(func() { _ = process.Signal(syscall.SIGKILL) })
	r.Eventually("writes are watched", func() error {
		return Want(strings.HasPrefix(process.Output(), "watching\n"), "%s", process.Output())
	})
	return func() []string { return strings.Fields(process.Output())[1:] }
}
