package cpu

import (
	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/resource/cpu/policy"
)

// share is what one pod adds to the node's totals.
type share struct {
	qos      corev1.PodQOSClass
	requests policy.Requests
	// unlisted is 1 if the API server does not list the pod.
	unlisted int
	// pooled counts its containers that compete for the shared CPUs.
	pooled int
}

// totals is kept up pod by pod, so that no event has to look at them all.
type totals struct {
	requests         map[corev1.PodQOSClass]policy.Requests
	unlisted, pooled int
}

// move replaces a pod's share.
func (t *totals) move(counted *share, now share) {
	if *counted != now {
		t.add(*counted, -1)
		t.add(now, 1)
		*counted = now
	}
}

func (t *totals) add(s share, times int) {
	t.requests[s.qos] = t.requests[s.qos].Add(s.requests, times)
	t.unlisted += times * s.unlisted
	t.pooled += times * s.pooled
}

// recount follows any change to the pod. It counts from when it is known: the kubelet adds its request
// before making its cgroup.
func (p *pod) recount() {
	s, granted := share{qos: p.Source.QoS, unlisted: 1}, p.spec.Granted()
	if p.Source.Listed {
		s.unlisted, s.requests.All = 0, granted
	}
	switch claim, cut := p.plan.Guard.Claims[p.Source.ID]; {
	case p.can.Priority && p.shouldHold() && (p.Source.Listed || p.Record.Data != nil):
		s.requests = policy.Requests{All: granted, Held: granted}
		if p.Record.Data != nil {
			s.requests.Relief = p.claim()
		}
	case !p.Source.Listed && !p.followed: // An HP pod that is missing from a partial list keeps its share.
		if weight, err := p.Group.Weight(); err == nil {
			s.requests.Unlisted = max(weight-p.scale.Weight(0), 0)
		}
		p.Group.Close()
	case cut && p.can.Holding && p.Source.Listed:
		s.requests.Asleep = max(granted-claim, 0)
	}
	for _, k := range p.containers {
		if k.pooled() {
			s.pooled++
		}
	}
	p.totals.move(&p.counted, s)
}
