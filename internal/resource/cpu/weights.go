package cpu

import (
	"cmp"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	// readBackTime is how long a new weight is left standing. On cgroup v1 the kubelet reads back
	// what it wrote, and fails its update if it finds another value.
	readBackTime = 50 * time.Millisecond
	// More rewrites a second than maxRewrites, each undoing a correction, are not the kubelet's.
	maxRewrites = 15
)

// qosWeights corrects the weights of the burstable and besteffort cgroups, as [policy.Requests] explains.
// The kubelet rewrites them every minute, and for every new pod.
type qosWeights struct {
	*shared
	groups      []*qosGroup
	corrections corrections
	record      *hold.Record[corrections]
	// timer runs while a weight is left standing.
	timer *time.Timer
	// rewrites bounds others' writes, and fighting is set once they were too many.
	rewrites *rate.Limiter
	fighting bool
	err      error
}

type qosGroup struct {
	*cgroups.Group
	class corev1.PodQOSClass
	value hold.Value[cgroups.Weight]
	// standsUntil is when the last weight of another writer may be corrected. It is zero after the agent's own write.
	standsUntil time.Time
}

func (w *qosWeights) open(s *shared) (err error) {
	*w = qosWeights{
		shared:      s,
		corrections: corrections{},
		timer:       s.NewTimer(w.correct),
		rewrites:    rate.NewLimiter(maxRewrites, maxRewrites),
	}
	w.record, err = hold.Ledger[corrections]{Holder: s.Holder}.LoadNode("qos")
	if err != nil {
		return err
	}
	if w.record.Data != nil {
		w.corrections = *w.record.Data
	}
	for _, class := range []corev1.PodQOSClass{corev1.PodQOSBurstable, corev1.PodQOSBestEffort} {
		g := &qosGroup{Group: s.Cgroups.QoS(class), class: class}
		// The kubelet keeps renewing its own weight, so that is remembered before each Hold, which a full disk
		// then cannot stop.
		own := func() (cgroups.Weight, bool) { return w.corrections[class].Own, true }
		control := hold.Control[cgroups.Weight]{Name: "weight", Read: g.Weight, Write: g.SetWeight, Own: own}
		g.value = hold.NewValue(w.record, control)
		w.groups = append(w.groups, g)
		s.Pods.OnWrite(g.WeightFile(), func() { w.correct(time.Now()) })
	}
	return nil
}

func (w *qosWeights) close() {
	w.timer.Stop()
	for _, g := range w.groups {
		g.Close()
	}
}

func (w *qosWeights) correct(now time.Time) {
	var err error
	for _, g := range w.groups {
		err = cmp.Or(err, hold.UnlessGone(w.correctGroup(g, now)))
	}
	// These may fail without harm: within a minute the kubelet has put its own weights back.
	if len(w.corrections) > 0 {
		_ = w.record.Save()
	} else if w.record.Exists() {
		_ = w.record.Drop()
	}
	resource.KeepError(&w.err, err, w.Log.Error, "cannot correct the weight of a QoS cgroup")
}

func (w *qosWeights) correctGroup(g *qosGroup, now time.Time) error {
	found, err := g.value.Read()
	if err != nil {
		return err
	}
	before, corrected := w.corrections[g.class]
	rewritten := g.value.Check(found, true)
	if rewritten {
		if corrected && g.standsUntil.IsZero() {
			w.countRewrite(g, now)
		}
		g.standsUntil = now.Add(readBackTime)
	}
	requests, own := w.totals.requests[g.class], before.Own
	if !corrected || found != before.Written {
		own = found
		w.detectScale(requests.All, own)
	}
	allListed := w.Pods.HasList() && w.totals.unlisted == 0
	own, want := requests.Weight(w.scale, w.plan.Guard.Least, own, found, allListed)
	if want != found && now.Before(g.standsUntil) {
		w.timer.Reset(g.standsUntil.Sub(now))
		return nil
	}
	if after := (correction{Own: own, Written: want}); want != own && after != before {
		w.corrections[g.class] = after
		w.record.Data = &w.corrections
		w.record.Changed()
	}
	if want != found {
		w.counters.WeightCorrections++
		g.standsUntil = time.Time{}
		if err := g.value.Hold(want); err != nil {
			return err
		}
	}
	if corrected && want == own {
		delete(w.corrections, g.class)
		w.record.Changed()
	}
	return nil
}

// countRewrite takes in a write that has undone a correction.
func (w *qosWeights) countRewrite(g *qosGroup, now time.Time) {
	allowed := w.rewrites.AllowN(now, 1)
	if !allowed && !w.fighting {
		w.fighting = true
		w.Log.Warn("another writer keeps changing a QoS cgroup's weight", "file", g.WeightFile())
	}
}

// learnScale reads the scale from a pod's own weight at the start, when the QoS weights may be an earlier agent's.
func (p *pod) learnScale() {
	if record := p.Record.Data; record != nil {
		p.detectScale(record.Request, record.Weight)
	} else if p.isService() && !p.followed && p.spec.Resize == podtracker.ResizeNone {
		if weight, err := p.Group.Weight(); err == nil {
			p.detectScale(p.spec.Request, weight)
		}
		p.Group.Close()
	}
}

func (s *shared) detectScale(requested units.Millicores, kubelets cgroups.Weight) {
	for _, scale := range s.Cgroups.Scales() {
		if s.scale.Weight(requested) != kubelets && scale.Weight(requested) == kubelets {
			s.scale = scale
		}
	}
}
