package cluster

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/podtracker"
)

const (
	// NodePoolLabel is on each Node that Karpenter manages.
	NodePoolLabel = "karpenter.sh/nodepool"
	// PermanentLabel, if "true", says of such a Node that Karpenter keeps it even when it is empty.
	PermanentLabel = "gleaner.dev/permanent"

	vacantWhy = "the node has no service, so Karpenter may remove it"

	// vacateAfter lets a service that is only being replaced come back before placed pods lose their work.
	vacateAfter = 2 * time.Minute
)

// vacancy follows whether the node is one of Karpenter's, and has no pod that needs it. Karpenter takes no account
// of priority, so a queue of placed pods would keep such a node for ever.
type vacancy struct {
	// since is zero while the node is not vacant.
	since time.Time
}

func (v vacancy) vacant() bool { return !v.since.IsZero() }

func (v vacancy) next(now time.Time, node *corev1.Node, pods []podtracker.Pod) vacancy {
	removable := node.Labels[NodePoolLabel] != "" && node.Labels[PermanentLabel] != "true"
	switch {
	case !removable || slices.ContainsFunc(pods, needsNode):
		return vacancy{}
	case v.vacant():
		return v
	}
	return vacancy{since: now}
}

// needsNode is true of a pod that Karpenter would keep the node for, even without placement.
func needsNode(pod podtracker.Pod) bool {
	comesWithNode := pod.Owner.Kind == "DaemonSet" || pod.Owner.Kind == "Node"
	return !comesWithNode && !pod.Terminating && !pod.AsksForBatch()
}

// pickToVacate returns all placed pods that may be evicted, once the node has been vacant for long enough.
func (e evictor) pickToVacate(s Eviction, v vacancy, now time.Time, pods []podtracker.Pod) (verdicts []Verdict) {
	if !v.vacant() || now.Sub(v.since) < vacateAfter || now.Before(e.notBefore) {
		return nil
	}
	for _, pod := range pods {
		if pod.AsksForBatch() && e.mayEvict(s, pod, now) {
			verdicts = append(verdicts, Verdict{Pod: pod, Why: vacantWhy, cause: forRoom})
		}
	}
	return verdicts
}
