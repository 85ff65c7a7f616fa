package main

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

// Each of the resizable subject's two containers starts with these.
const firstRequest, firstLimit units.Millicores = 30, 300

// resizeWait covers a restarted kubelet, which may take a minute to look at a resize again.
const resizeWait = 3 * time.Minute

func (s *soak) resizable() *subject {
	return s.subjects[slices.IndexFunc(s.subjects, func(u *subject) bool { return u.resizable })]
}

func (s *soak) resize(*subject) { s.grantedResize(s.resizable(), func(ask func()) { ask() }) }

func (s *soak) grantedResizeOverARestart(*subject) {
	u := s.resizable()
	s.makeBE(u)
	s.grantedResize(u, s.overAKubeletRestart)
	s.compareReleased(u)
}

// grantedResize gives a subject and its twin a size that fits. It leaves it to around when to ask.
func (s *soak) grantedResize(u *subject, around func(ask func())) {
	request, limit := units.Millicores(20+10*s.random.IntN(6)), units.Millicores(100*(1+s.random.IntN(5)))
	u.track(max(limit, u.limit))
	around(func() { u.resize(request, limit) })
	for _, p := range u.both() {
		s.Within(resizeWait, "the resize completes", func() error {
			pod := p.Object()
			pending, _ := p.Condition(corev1.PodResizePending)
			inProgress, _ := p.Condition(corev1.PodResizeInProgress)
			allocated := pod.Status.ContainerStatuses[0].AllocatedResources.Cpu().MilliValue()
			answered := !pending && !inProgress && pod.Status.ObservedGeneration == pod.Generation
			done := answered && units.Millicores(allocated) == request
			group, err := s.CgroupAt(p.Dir)
			applied := done && group.Limit() == limit+firstLimit
			return cmp.Or(err, rig.Want(applied, "%s has %v, and %v", p.Name, group, pod.Status.Conditions))
		})
	}
	u.pod.Await("is within its new limit", func(state rig.State) bool { return state.Main().Limit() <= limit })
	u.track(limit)
	u.granted = request + firstRequest
}

// deferredResizeOverARestart asks for a size that the node has, but not free. It ends with one that fits: the scheduler
// counts a Deferred size as booked, and would preempt pods for the next agent's.
func (s *soak) deferredResizeOverARestart(*subject) {
	u := s.resizable()
	s.makeBE(u)
	size := s.Size() - units.Millicores(100+10*s.random.IntN(5))
	u.resize(size, size)
	for _, p := range u.both() {
		s.Within(resizeWait, "the resize is Deferred", func() error {
			pending, reason := p.Condition(corev1.PodResizePending)
			return rig.Want(pending && reason == corev1.PodReasonDeferred, "%s has %v", p.Name, p.Object().Status.Conditions)
		})
	}
	s.overAKubeletRestart(func() {})
	// For a while the new kubelet shows no resize condition.
	s.agent.Ticks(2 + s.random.IntN(15))
	s.compareReleased(u)
	s.resize(u)
}

func (u *subject) both() []*rig.Pod { return []*rig.Pod{u.pod, u.twin} }

func (u *subject) resize(request, limit units.Millicores) {
	for _, p := range u.both() {
		p.Resize(request, limit)
	}
}

// overAKubeletRestart calls ask while the kubelet is down, or so shortly before that it may be at work on it.
func (s *soak) overAKubeletRestart(ask func()) {
	kubelet := s.Service(node.Kubelet)
	if s.random.IntN(3) == 0 {
		s.Must(kubelet.Stop(s.Ctx))
		ask()
	} else {
		ask()
		time.Sleep(time.Duration(s.random.IntN(500)) * time.Millisecond)
		s.Must(kubelet.Stop(s.Ctx))
	}
	s.pause()
	s.Must(kubelet.Start(s.Ctx))
}

func (s *soak) makeBE(u *subject) {
	if !u.be {
		s.relabel(u)
	}
	s.converge()
}

// compareReleased takes a BE subject's label off for a while, before a later resize can hide a wrong record.
func (s *soak) compareReleased(u *subject) {
	s.relabel(u)
	s.converge()
	s.relabel(u)
}
