package controller

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"time"

	"gleaner.dev/gleaner/internal/ledger"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
)

// follow brings the set of pods and containers in line with the API server and the cgroup tree.
//
// A pod that the API server stops listing keeps its last spec for as long as its cgroup exists. Only
// seeing a pod as HP releases it, so an empty or partial list releases nothing.
func (c *Controller) follow(now time.Time) {
	if c.relist && !c.listCgroups() {
		return
	}
	c.inherit()
	c.sorted = nil

	listed := make(map[string]bool, len(c.snapshot.Pods))
	for i := range c.snapshot.Pods {
		spec := &c.snapshot.Pods[i]
		listed[spec.CgroupID] = true
		p := c.pods[spec.CgroupID]
		if p == nil && spec.Class == podtracker.BE {
			p = c.newPod(spec.CgroupID)
		}
		if p != nil {
			p.update(spec, now)
		}
	}
	c.unlisted = c.unlisted[:0]
	for id, ref := range c.present {
		if !listed[id] {
			c.unlisted = append(c.unlisted, ref)
		}
	}
	for id, p := range c.pods {
		p.listed = listed[id]
		ref, present := c.present[id]
		switch {
		case !present && (p.group != nil || !p.listed || p.entry != nil || p.lost),
			p.spec.Class == podtracker.HP && p.entry == nil && !p.lost:
			c.forget(p)
		case present && p.group == nil:
			p.group, p.rescan, p.spec.QoS = c.tree.Pod(ref), true, ref.QoS
			c.watcher.add(p.group.Dir())
			fallthrough
		case present:
			c.followContainers(p, now)
		}
	}
	c.countPooled()
}

// catchUp is follow for a tick. Each change was followed when it came, so there is work only if a
// listing is due or has failed, or a released pod is yet to be forgotten.
func (c *Controller) catchUp(now time.Time) {
	if c.relist || slices.ContainsFunc(c.byName(), func(p *pod) bool { return p.rescan || p.spec.Class != podtracker.BE }) {
		c.follow(now)
	} else {
		c.countPooled()
	}
}

// byName returns the pods, sorted by namespace and name.
func (c *Controller) byName() []*pod {
	if c.sorted == nil {
		c.sorted = slices.SortedFunc(maps.Values(c.pods), func(a, b *pod) int {
			return cmp.Or(cmp.Compare(a.spec.Namespace, b.spec.Namespace), cmp.Compare(a.spec.Name, b.spec.Name))
		})
	}
	return c.sorted
}

func (c *Controller) countPooled() {
	c.pooled = 0
	for _, p := range c.pods {
		for _, k := range p.containers {
			if k.pooled() {
				c.pooled++
			}
		}
	}
}

func (c *Controller) listCgroups() bool {
	refs, err := c.tree.Pods()
	if c.listErr = err; err != nil {
		c.log.Debug("cannot list the pods' cgroups", "error", err)
		return c.present != nil
	}
	c.relist, c.present = false, make(map[string]cgroups.PodRef, len(refs))
	for _, ref := range refs {
		c.present[ref.ID] = ref
	}
	return true
}

// inherit takes over the pods of an earlier agent. They count as BE until they are seen not to be.
func (c *Controller) inherit() {
	for id, entry := range c.inherited.Pods {
		p := c.newPod(id)
		p.entry, p.unsaved = entry, c.inherited.Partial[id] && c.levers.writable
		p.spec.Namespace, p.spec.Name, p.spec.Devices = entry.Namespace, entry.Name, entry.Direct
		p.spec.Request, p.spec.Limit = entry.Request, entry.Limit
	}
	for id := range c.inherited.Damaged {
		if id == "" {
			c.qos.unsaved = true
		} else {
			c.newPod(id).lost = true
		}
	}
	c.inherited = ledger.Contents{}
}

func (c *Controller) newPod(id string) *pod {
	p := &pod{id: id, spec: podtracker.Pod{Class: podtracker.BE}, containers: map[string]*container{}}
	c.pods[id] = p
	return p
}

func (p *pod) update(spec *podtracker.Pod, now time.Time) {
	resized := (p.known || p.entry != nil) && (spec.Request != p.spec.Request || spec.Limit != p.spec.Limit)
	for i, before := range p.spec.Containers {
		resized = resized || i < len(spec.Containers) && before.Name == spec.Containers[i].Name && before.Limit != spec.Containers[i].Limit
	}
	if resized {
		p.resizeUntil = now.Add(resizeWindow)
	}
	p.spec, p.known = *spec, true
}

// forget drops a pod whose cgroup is gone, or that has nothing left to release.
func (c *Controller) forget(p *pod) {
	for _, k := range p.containers {
		c.calls.cancel(k.id)
	}
	if p.group != nil {
		c.watcher.remove(p.group.Dir())
	}
	p.close()
	delete(c.pods, p.id)
	c.sorted = nil
	if p.entry != nil || p.lost {
		if err := c.erase(p); err != nil {
			c.log.Warn("cannot remove a pod from the ledger", "pod", p.name(), "error", err)
		}
	}
}

func (c *Controller) followContainers(p *pod, now time.Time) {
	if p.rescan {
		c.scan(p)
	}
	for _, spec := range p.spec.Containers {
		if k := p.containers[spec.ID]; k != nil {
			c.identify(k, spec.Name, spec.Started, now)
		}
	}
}

func (c *Controller) scan(p *pod) {
	groups, err := p.group.Containers()
	if err != nil {
		c.relist = c.relist || errors.Is(err, fs.ErrNotExist)
		return
	}
	p.rescan = false
	for id, k := range p.containers {
		if groups[id] == nil {
			c.calls.cancel(id)
			k.group.Close()
			delete(p.containers, id)
		}
	}
	for id, group := range groups {
		if p.containers[id] == nil {
			k := &container{id: id, group: group}
			if record := p.recordOf(k); record != nil {
				k.name = record.Name
			}
			p.containers[id] = k
		}
	}
	if p.entry != nil {
		for id := range p.entry.Containers {
			if groups[id] == nil {
				delete(p.entry.Containers, id)
				p.unsaved = true
			}
		}
	}
}

// identify notes that a cgroup belongs to a running container, and when its admission is due.
func (c *Controller) identify(k *container, name string, started, now time.Time) {
	if k.name != "" {
		return
	}
	c.pooled++
	delay := c.config.Settings.AdmissionDelay
	// The start is on the wall clock, which can jump. The deadline is not.
	k.name, k.admitAt = name, now.Add(delay-min(max(now.Sub(started), 0), delay))
}

func (c *Controller) rescanAll() {
	c.relist = true
	for _, p := range c.pods {
		p.rescan = true
	}
}

func (c *Controller) findContainer(id string) (*pod, *container) {
	for _, p := range c.pods {
		if k := p.containers[id]; k != nil {
			return p, k
		}
	}
	return nil, nil
}

// withoutCgroup returns the id of a container that the API server calls running, and whose processes
// are not in a cgroup of its own, or "". Under a sandboxed runtime there is no such cgroup, or it
// stays empty while the pod's is busy.
func (p *pod) withoutCgroup() string {
	elsewhere := p.use
	for _, k := range p.containers {
		elsewhere -= k.use
	}
	for _, spec := range p.spec.Containers {
		if p.listed && !p.spec.Terminating && spec.ID != "" && (p.containers[spec.ID] == nil || elsewhere > max(noticeable, p.use/2)) {
			return spec.ID
		}
	}
	return ""
}
