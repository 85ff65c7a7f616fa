package cpu

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/cpuset"

	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

// container is a child of a pod's cgroup.
type container struct {
	pod   *pod
	id    string
	group *cgroups.Group
	// name is empty until the container is identified.
	name string
	admission
	// exclusive is set if the CPU manager gave it CPUs of its own.
	exclusive bool

	usage, throttles, throttledFor counter
	use                            units.Millicores
	throttled                      bool

	// quota is the plan's, or 0 before admission. freshUntil is the first cycle that may raise it.
	quota      units.Millicores
	freshUntil int64
	bandwidth  hold.Value[units.Bandwidth]
	// nests is set if it has made cgroups of its own on cgroup v1. busyAt is when it last needed its quota.
	nests  bool
	busyAt time.Time
}

func (p *pod) addContainer(id string, group *cgroups.Group) {
	k := &container{pod: p, id: id, group: group, throttledFor: counter{valid: p.charged.valid}}
	k.bandwidth = k.quotaValue()
	if record := k.record(); record != nil {
		k.name = record.Name
		k.on(recorded)
	}
	p.containers = append(p.containers, k)
	p.shared.containers[id] = k
	p.slept = 0
}

func (p *pod) dropContainers(gone func(*container) bool) {
	p.containers = slices.DeleteFunc(p.containers, func(k *container) bool {
		if gone(k) {
			p.calls.cancel(k.id)
			delete(p.shared.containers, k.id)
		}
		return gone(k)
	})
}

// container returns the one with an id, or nil.
func (p *pod) container(id string) *container {
	if i := slices.IndexFunc(p.containers, func(k *container) bool { return k.id == id }); i >= 0 {
		return p.containers[i]
	}
	return nil
}

// record returns the container's entry in the ledger, or nil.
func (k *container) record() *containerRecord {
	if k.pod.Record.Data == nil {
		return nil
	}
	return k.pod.Record.Data.Containers[k.id]
}

func (k *container) spec() (podtracker.Container, bool) {
	for _, spec := range k.pod.spec.Containers {
		if spec.Name == k.name {
			return spec, true
		}
	}
	return podtracker.Container{}, false
}

// limit returns the most that the container may be given, or 0 if nothing limits it.
func (k *container) limit() units.Millicores {
	spec, _ := k.spec()
	limit := units.Tightest(spec.Limit, k.pod.spec.Limit)
	if limit > 0 { // The kubelet, too, rounds a tiny limit up to the kernel's least quota.
		limit = limit.Per(units.DefaultPeriod).Limit()
	}
	if record := k.record(); record != nil {
		limit = units.Tightest(limit, record.Own.Limit())
	}
	return units.Tightest(limit, k.pod.ceiling)
}

// slowed reports whether another part's ask holds the container below its quota. It then needs no more of the budget.
func (k *container) slowed() bool {
	asked := k.pod.Source.Asked.CPU
	return asked > 0 && asked < k.quota
}

// pooled is true of a running container that competes for the shared CPUs.
func (k *container) pooled() bool { return k.running() && !k.exclusive }

// readCPUs returns where the container may run, and notes whether those CPUs are its own. The CPU
// manager gives them to containers of Guaranteed pods that request whole CPUs.
func (k *container) readCPUs() cpuset.CPUSet {
	cpus, err := k.group.CPUs()
	if err != nil || k.pod.Source.QoS != corev1.PodQOSGuaranteed {
		return cpus
	}
	spec, _ := k.spec()
	all, err := k.pod.kubepods.CPUs()
	hasItsRequest := spec.Request > 0 && spec.Request == units.Millicores(cpus.Size())*units.Core
	k.exclusive = err == nil && hasItsRequest && cpus.Size() < all.Size()
	return cpus
}
