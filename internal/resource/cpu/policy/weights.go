package policy

import (
	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

// Requests is the CPU requested in one QoS class.
//
// The idle class ranks a pod only among its siblings. The kubelet weighs burstable by the requests
// of all pods in it, so BE pods would still compete with Guaranteed ones: their requests are taken
// out, and on a mixed node so are those of sleeping HP pods. Relief is added to either cgroup, or it
// would count for nothing against the others.
type Requests struct {
	// Held is the part of All that is of held pods, and Asleep the part that the guard leaves out.
	All, Held, Asleep, Relief units.Millicores
	// Unlisted is the weight of the pods that the API server does not list.
	Unlisted cgroups.Weight
}

// Add returns r with some times another's requests added.
func (r Requests) Add(other Requests, times int) Requests {
	n := units.Millicores(times)
	return Requests{r.All + n*other.All, r.Held + n*other.Held, r.Asleep + n*other.Asleep, r.Relief + n*other.Relief, r.Unlisted + cgroups.Weight(times)*other.Unlisted}
}

// Weight returns the kubelet's weight for the class's cgroup, which it is taken to be so far, and the one
// that the cgroup should have. least is [Guard.Least], and complete says that All is of every pod.
func (r Requests) Weight(scale cgroups.Scale, least units.Millicores, kubelets, found cgroups.Weight, complete bool) (own, want cgroups.Weight) {
	switch {
	case r.Held > 0 || r.Relief > 0 || r.Asleep > 0:
		counted := max(r.All-r.Held-r.Asleep, min(r.All-r.Held, least))
		return kubelets, min(scale.Weight(counted)+r.Unlisted, kubelets) + scale.Weight(counted+r.Relief) - scale.Weight(counted)
	case complete && found == scale.Weight(r.All): // The BE pods have left, and the kubelet has arrived at the same figure.
		return found, found
	}
	return kubelets, kubelets
}

// Classes says which of the pods that can defeat the idle class a node has. The zero value is none.
type Classes struct{ burstableBE, guaranteedBE, guaranteedHP, bestEffortHP bool }

// With takes in one more pod.
func (c Classes) With(class podtracker.Class, qos corev1.PodQOSClass) Classes {
	be, guaranteed := class == podtracker.BE, qos == corev1.PodQOSGuaranteed
	return Classes{
		c.burstableBE || be && qos == corev1.PodQOSBurstable, c.guaranteedBE || be && guaranteed,
		c.guaranteedHP || !be && guaranteed, c.bestEffortHP || !be && qos == corev1.PodQOSBestEffort,
	}
}

// Borrowing reports whether a Burstable BE pod could borrow weight against a Guaranteed HP pod.
func (c Classes) Borrowing() bool { return c.burstableBE && c.guaranteedHP }

// outranking reports whether an HP pod is in the BestEffort QoS class, and a BE pod in a higher one.
func (c Classes) outranking() bool { return c.bestEffortHP && (c.burstableBE || c.guaranteedBE) }
