package podtracker

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"gleaner.dev/gleaner/internal/excerpt"
)

// ClassLabel is the pod label that sets the workload class: BE or best-effort, or HP, in any case.
const ClassLabel = "hyperpilot.io/wclass"

// Class is a pod's workload class.
type Class string

// The workload classes.
const (
	HP Class = "HP"
	BE Class = "BE"
)

// Rules make pods BE that do not carry [ClassLabel]. A pod is BE if any rule matches and no
// exclusion does. The label overrides rules and exclusions alike, and only the label makes a
// DaemonSet's pod BE. Namespaces are given as for [MatchNamespace].
//
// A pod that asks for [BatchCPU] or [BatchMemory] is BE whatever the rules and its label say: it has
// been placed on what services leave over.
type Rules struct {
	Selectors       []labels.Selector
	Namespaces      []string
	PriorityClasses []string
	// QoSBestEffort matches every pod of Kubernetes' BestEffort QoS class.
	QoSBestEffort     bool
	ExcludeNamespaces []string
	ExcludeSelectors  []labels.Selector
}

// MatchNamespace reports whether any of the patterns matches a name. In a pattern, * stands for any text.
func MatchNamespace(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // A malformed pattern matches nothing.
		return matched
	})
}

// Some values of [Pod.Rule].
const (
	// ByLabel is the rule of a pod with [ClassLabel], and UnknownLabel of one where its value means nothing.
	ByLabel, UnknownLabel = "label", "unknown label value"
	// ByBatchResource is that of a pod that is BE only because it asks for a batch resource.
	ByBatchResource = "batch resource"
	// ByDefault is that of a pod that no rule matches.
	ByDefault = "default"
)

// Describe returns a pod as a tracker with these rules would, even one that has finished.
func (r Rules) Describe(in *corev1.Pod) Pod {
	pod := convert(in)
	pod.Class, pod.Rule = r.classify(traitsOf(in))
	return *pod
}

// ClassIsFixed reports whether the pod has the same class under any rules.
func (p Pod) ClassIsFixed() bool {
	return p.Rule == ByLabel || p.Rule == UnknownLabel || p.AsksForBatch() || p.Owner.Kind == "DaemonSet"
}

// traits are what rules ask about a pod. They are kept so that new rules need no new list.
type traits struct {
	labels                       labels.Set
	namespace, priorityClass     string
	qosBestEffort, daemon, batch bool
}

func traitsOf(pod *corev1.Pod) *traits {
	return &traits{
		labels:        pod.Labels,
		namespace:     pod.Namespace,
		priorityClass: pod.Spec.PriorityClassName,
		qosBestEffort: pod.Status.QOSClass == corev1.PodQOSBestEffort,
		daemon:        ownerOf(pod).Kind == "DaemonSet",
		batch:         anyContainer(pod, asksForBatch),
	}
}

func asksForBatch(c corev1.Container) bool {
	cpu, memory := c.Resources.Requests[BatchCPU], c.Resources.Requests[BatchMemory]
	return !cpu.IsZero() || !memory.IsZero()
}

// classify returns the pod's class and the rule that decided it.
func (r Rules) classify(pod *traits) (Class, string) {
	value, labelled := pod.labels.Lookup(ClassLabel)
	value = strings.ToLower(value)
	switch {
	case value == "be" || value == "best-effort":
		return BE, ByLabel
	case pod.batch:
		return BE, ByBatchResource
	case value == "hp":
		return HP, ByLabel
	case labelled:
		return HP, UnknownLabel
	}
	rule := r.match(pod)
	switch {
	case rule == "":
		return HP, ByDefault
	case pod.daemon:
		return HP, "DaemonSet"
	case MatchNamespace(r.ExcludeNamespaces, pod.namespace):
		return HP, "excluded namespace"
	case firstMatch(r.ExcludeSelectors, pod) != nil:
		return HP, "excluded selector"
	}
	return BE, rule
}

func (r Rules) match(pod *traits) string {
	switch selector := firstMatch(r.Selectors, pod); {
	case selector != nil:
		return "selector " + excerpt.Of(selector.String())
	case MatchNamespace(r.Namespaces, pod.namespace):
		return "namespace"
	case slices.Contains(r.PriorityClasses, pod.priorityClass):
		return "priority class"
	case r.QoSBestEffort && pod.qosBestEffort:
		return "QoS class"
	}
	return ""
}

func firstMatch(selectors []labels.Selector, pod *traits) labels.Selector {
	if i := slices.IndexFunc(selectors, func(s labels.Selector) bool { return s.Matches(pod.labels) }); i >= 0 {
		return selectors[i]
	}
	return nil
}

// SetRules classes every pod anew, in one step and without asking the API server. Subscribers get
// Updated for each pod whose class or rule changes.
func (t *Tracker) SetRules(rules Rules) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rules = rules
	for _, pod := range t.sorted() {
		t.set(pod.UID, t.classed(pod))
	}
}

// classed returns the pod with the class that the rules give it. A pod that has a class may be
// shared, and is copied.
func (t *Tracker) classed(pod *Pod) *Pod {
	class, rule := t.rules.classify(t.traits[pod.UID])
	if class == pod.Class && rule == pod.Rule {
		return pod
	}
	if pod.Class != "" {
		pod = new(*pod)
	}
	pod.Class, pod.Rule = class, rule
	return pod
}
