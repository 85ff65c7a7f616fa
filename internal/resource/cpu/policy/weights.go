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
	// All is what all of its pods request.
	All units.Millicores
	// Held is the part of All that is of the BE pods which the agent holds back.
	Held units.Millicores
	// Asleep is the part of All that the guard leaves out.
	Asleep units.Millicores
	// Relief is that of all of its pods.
	Relief units.Millicores
	// Unlisted is the weight of the pods that the API server does not list.
	Unlisted cgroups.Weight
}

// Add returns r with another's requests added some times. With -1 they are taken away.
func (r Requests) Add(other Requests, times int) Requests {
	n := units.Millicores(times)
	r.All += n * other.All
	r.Held += n * other.Held
	r.Asleep += n * other.Asleep
	r.Relief += n * other.Relief
	r.Unlisted += cgroups.Weight(times) * other.Unlisted
	return r
}

// Weight returns the kubelet's own weight for the class's cgroup, and the weight that the cgroup should have.
//
// least is [Guard.Least]. kubelets is what the kubelet's weight has been taken to be so far, and found is what the
// cgroup has now. complete says that All covers every pod.
func (r Requests) Weight(
	scale cgroups.Scale, least units.Millicores, kubelets, found cgroups.Weight, complete bool,
) (own, want cgroups.Weight) {
	if r.Held > 0 || r.Relief > 0 || r.Asleep > 0 {
		notHeld := r.All - r.Held
		counted := max(notHeld-r.Asleep, min(notHeld, least))
		withoutRelief := min(scale.Weight(counted)+r.Unlisted, kubelets)
		forRelief := scale.Weight(counted+r.Relief) - scale.Weight(counted)
		return kubelets, withoutRelief + forRelief
	}
	// The BE pods have left. If the cgroup has what the kubelet would give it now, that is the kubelet's own weight.
	if complete && found == scale.Weight(r.All) {
		return found, found
	}
	return kubelets, kubelets
}

// Classes says which of the pods that can defeat the idle class a node has. The zero value is none.
type Classes struct{ burstableBE, guaranteedBE, guaranteedHP, bestEffortHP bool }

// With takes in one more pod.
func (c Classes) With(class podtracker.Class, qos corev1.PodQOSClass) Classes {
	isBE := class == podtracker.BE
	switch {
	case isBE && qos == corev1.PodQOSBurstable:
		c.burstableBE = true
	case isBE && qos == corev1.PodQOSGuaranteed:
		c.guaranteedBE = true
	case !isBE && qos == corev1.PodQOSGuaranteed:
		c.guaranteedHP = true
	case !isBE && qos == corev1.PodQOSBestEffort:
		c.bestEffortHP = true
	}
	return c
}

// Borrowing reports whether a Burstable BE pod could borrow weight against a Guaranteed HP pod.
func (c Classes) Borrowing() bool { return c.burstableBE && c.guaranteedHP }

// outranking reports whether an HP pod is in the BestEffort QoS class, and a BE pod in a higher one.
func (c Classes) outranking() bool { return c.bestEffortHP && (c.burstableBE || c.guaranteedBE) }
