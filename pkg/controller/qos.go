package controller

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/ledger"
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

// sighting is a weight, and until when it must be left standing.
type sighting struct {
	weight cgroups.Weight
	until  time.Time
}

// qosWeights corrects the weights of the burstable and besteffort cgroups.
//
// The idle class ranks a pod only among its siblings. The kubelet weighs burstable by the requests
// of all pods in it, so BE pods would still compete with Guaranteed ones: their requests are taken
// out, and on a mixed node so are those of sleeping HP pods. Relief is added to either cgroup, or it
// would count for nothing against the others.
type qosWeights struct {
	groups      map[corev1.PodQOSClass]*cgroups.Group
	corrections ledger.Corrections
	unsaved     bool
	// scale is the one that the kubelet was last seen to use.
	scale cgroups.Scale
	seen  map[corev1.PodQOSClass]sighting
	// due fires when a weight that was left standing may be corrected.
	due <-chan time.Time
	// rewrites counts others' writes since the last tick, and fighting is set once they were too many.
	rewrites int
	fighting bool
	err      error
}

func newQoSWeights(tree *cgroups.Tree, corrections ledger.Corrections) qosWeights {
	return qosWeights{corrections: corrections, scale: tree.Scales()[0], seen: map[corev1.PodQOSClass]sighting{}, groups: map[corev1.PodQOSClass]*cgroups.Group{
		corev1.PodQOSBurstable: tree.QoS(corev1.PodQOSBurstable), corev1.PodQOSBestEffort: tree.QoS(corev1.PodQOSBestEffort),
	}}
}

func (q *qosWeights) close() {
	for _, group := range q.groups {
		group.Close()
	}
}

// requests is the CPU requested in one QoS class.
type requests struct {
	all, held, relief units.Millicores
	// asleep is the part of HP pods' requests that the guard leaves out.
	asleep units.Millicores
}

func (c *Controller) requestsIn(class corev1.PodQOSClass) requests {
	var r requests
	for i := range c.snapshot.Pods {
		if spec := &c.snapshot.Pods[i]; spec.QoS == class {
			r.all += spec.Granted()
			// A pod counts from when it is known: the kubelet adds its request before making its cgroup.
			if p := c.pods[spec.CgroupID]; p != nil && c.levers.priority && c.shouldHold(p) {
				r.held += spec.Granted()
			} else if claim, cut := c.plan.Guard.Claims[spec.CgroupID]; cut && c.mode != Observe {
				r.asleep += max(spec.Granted()-claim, 0)
			}
		}
	}
	for _, p := range c.pods {
		if p.spec.QoS == class && p.entry != nil && c.levers.priority && c.shouldHold(p) {
			r.relief += p.relief
			if !p.listed {
				r.all, r.held = r.all+p.spec.Granted(), r.held+p.spec.Granted()
			}
		}
	}
	return r
}

// unlistedWeight adds up the pods that the API server does not list, so that an HP pod missing from
// a partial list keeps its share.
func (c *Controller) unlistedWeight(class corev1.PodQOSClass) cgroups.Weight {
	var sum cgroups.Weight
	for _, ref := range c.unlisted {
		if ref.QoS == class && c.pods[ref.ID] == nil {
			group := c.tree.Pod(ref)
			if weight, err := group.Weight(); err == nil && weight > c.qos.scale.Weight(0) {
				sum += weight - c.qos.scale.Weight(0)
			}
			group.Close()
		}
	}
	return sum
}

func (c *Controller) correctWeights(now time.Time) {
	var errs []error
	for class, group := range c.qos.groups {
		errs = append(errs, unlessGone(c.correctWeight(class, group, now)))
	}
	if c.qos.unsaved {
		c.saveCorrections()
	}
	err := cmp.Or(errs...)
	if err != nil && c.qos.err == nil {
		c.log.Error("cannot correct the weight of a QoS cgroup", "error", err)
	}
	c.qos.err = err
}

func (c *Controller) correctWeight(class corev1.PodQOSClass, group *cgroups.Group, now time.Time) error {
	found, err := group.Weight()
	if err != nil {
		return err
	}
	if last, ok := c.qos.seen[class]; !ok {
		c.qos.seen[class] = sighting{weight: found}
	} else if found != last.weight {
		c.qos.seen[class] = sighting{found, now.Add(readBackTime)}
		if _, corrected := c.qos.corrections[class]; corrected && last.until.IsZero() {
			c.noteRewrite(group)
		}
	}
	r := c.requestsIn(class)
	before, corrected := c.qos.corrections[class]
	own := before.Own
	if !corrected || found != before.Written {
		own = found
		c.detectScale(r.all, own)
	}

	scale, want := c.qos.scale, own
	switch {
	case r.held > 0 || r.relief > 0 || r.asleep > 0:
		counted := max(r.all-r.held-r.asleep, min(r.all-r.held, c.plan.Guard.Least))
		want = min(scale.Weight(counted)+c.unlistedWeight(class), own)
		if r.relief > 0 {
			want += scale.Weight(counted+r.relief) - scale.Weight(counted)
		}
	case c.config.Pods != nil && found == scale.Weight(r.all) && len(c.unlisted) == 0:
		// The BE pods have left, and the kubelet has arrived at the same figure.
		own, want = found, found
	}

	if wait := c.qos.seen[class].until.Sub(now); want != found && wait > 0 {
		c.qos.due = time.After(wait)
		return nil
	}
	if after := (ledger.Correction{Own: own, Written: want}); want != own && after != before {
		c.qos.corrections[class] = after
		c.saveCorrections()
	}
	if want != found {
		c.counters.CgroupWrites++
		c.counters.WeightCorrections++
		if err := group.SetWeight(want); err != nil {
			return err
		}
		c.qos.seen[class] = sighting{weight: want}
	}
	if want == own && corrected {
		delete(c.qos.corrections, class)
		c.qos.unsaved = true
	}
	return nil
}

// learnScale reads the scale from the pods' own weights at the start, when the QoS weights may be an
// earlier agent's.
func (c *Controller) learnScale() {
	for _, p := range c.pods {
		if p.entry != nil {
			c.detectScale(p.entry.Request, p.entry.Weight)
		}
	}
	for i := range c.snapshot.Pods {
		spec := &c.snapshot.Pods[i]
		if ref, present := c.present[spec.CgroupID]; present && c.pods[ref.ID] == nil && spec.Resize == podtracker.ResizeNone {
			group := c.tree.Pod(ref)
			if weight, err := group.Weight(); err == nil {
				c.detectScale(spec.Request, weight)
			}
			group.Close()
		}
	}
}

func (c *Controller) detectScale(requested units.Millicores, kubelets cgroups.Weight) {
	if c.qos.scale.Weight(requested) == kubelets {
		return
	}
	for _, scale := range c.tree.Scales() {
		if scale.Weight(requested) == kubelets {
			c.qos.scale = scale
		}
	}
}

// onWeightWritten answers the kubelet, which rewrites these weights every minute and for every new pod.
func (c *Controller) onWeightWritten(file string) {
	for _, group := range c.qos.groups {
		if group.WeightFile() == file {
			c.correctWeights(time.Now())
		}
	}
}

func (c *Controller) noteRewrite(group *cgroups.Group) {
	c.qos.rewrites++
	if float64(c.qos.rewrites) > maxRewrites*max(c.config.Settings.Interval.Seconds(), 1) && !c.qos.fighting {
		c.qos.fighting = true
		c.log.Warn("another writer keeps changing a QoS cgroup's weight", "file", group.WeightFile())
	}
}
