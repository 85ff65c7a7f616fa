package cpu

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/version"

	"gleaner.dev/gleaner/internal/resource/cpu/policy"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/stats"
)

// From 1.36 the kubelet reads a pod's weight back into its status. It takes a weight of 0, which some
// kernels show for an idle cgroup, for a request of 1.8e15 millicores. The scheduler counts that for
// a pod with pod-level requests, and from 1.37 for every pod, and so finds the node full.
var (
	countsPodLevel = version.MajorMinor(1, 36)
	countsEveryPod = version.MajorMinor(1, 37)
)

// platform is what is known of the kernel and the kubelet.
type platform struct {
	policy.Platform
	// waited and stalled are set if cgroups have these figures of pressure.
	waited, stalled bool
	// kubelet is its version, as the Node has it.
	kubelet            string
	podLevel, everyPod bool
	probed, weighsZero bool
}

// refreshCapabilities follows the settings, the mode, and the kubelet's version, which an upgrade changes
// under running pods. It is the only place that asks whether the agent holds or observes.
func (s *shared) refreshCapabilities() {
	p := &s.platform
	if settings := s.options.Settings(); settings != s.settings {
		_, noWaited := s.kubepods.Waited()
		_, noStalled := s.kubepods.Stalled()
		s.settings = settings
		p.waited, p.stalled = noWaited == nil, noStalled == nil
		p.Writable = s.Cgroups.Writable()
		p.KernelIdle = s.Cgroups.HasIdle()
		p.Runtime = s.options.Runtime != nil
	}
	s.can = p.Capabilities(s.settings.IdlePriority, s.Holder.Holding())
	if s.options.Kubelet == nil || s.Cgroups.Version != cgroups.V2 || !s.can.Priority || !p.KernelIdle {
		return
	}
	if reported := s.options.Kubelet(); reported != p.kubelet {
		if kubelet, err := version.ParseGeneric(reported); err == nil {
			p.kubelet = reported
			p.podLevel = kubelet.AtLeast(countsPodLevel)
			p.everyPod = kubelet.AtLeast(countsEveryPod)
		}
	}
	if p.podLevel && !p.probed && s.can.Holding {
		zero, err := s.Cgroups.IdleWeighsZero()
		if err != nil {
			s.Log.Warn("cannot find out what weight an idle cgroup shows; taking it to be 0", "error", err)
		}
		p.probed, p.weighsZero = true, zero || err != nil
	}
}

// misreadIfIdle reports whether the kubelet would misread the pod's weight in the idle class.
func (p *pod) misreadIfIdle() bool {
	return p.platform.weighsZero && (p.platform.everyPod || p.platform.podLevel && p.spec.PodLevelRequests)
}

// followHazard counts the node as without the idle class while any BE pod must do without.
func (s *shared) followHazard(pods []*pod) {
	p := &s.platform
	misread := func(p *pod) bool { return p.isBE() && p.misreadIfIdle() }
	unsafe := p.weighsZero && (p.everyPod || slices.ContainsFunc(pods, misread))
	if unsafe != p.IdleUnsafe {
		p.IdleUnsafe = unsafe
		s.refreshCapabilities()
		if unsafe {
			s.Log.Warn(stats.IdleUnsafe)
		}
	}
}
