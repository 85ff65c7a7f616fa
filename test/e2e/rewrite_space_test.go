package e2e

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/test/rig"
)

// spaceOf returns each container's request for disk space.
func spaceOf(pod *corev1.Pod) string {
	var requests []string
	for _, c := range slices.Concat(pod.Spec.Containers, withoutTheQoSStep(pod).Spec.InitContainers) {
		requests = append(requests, c.Resources.Requests.StorageEphemeral().String())
	}
	return strings.Join(requests, " ")
}

func rewrittenSpace(r *rig.Rig) {
	asking := withResources("requests: {ephemeral-storage: 1Gi}, limits: {ephemeral-storage: 2Gi}")
	cases := []struct{ name, spec, rule, want, record, refusal string }{
		{name: "a request", spec: asking, want: "0", record: "a=1Gi"},
		{name: "only a limit", spec: withResources("limits: {ephemeral-storage: 2Gi}"), want: "0", record: "a=2Gi"},
		{name: "none", spec: plainJob, want: "0"},
		{
			name: "several containers", want: "0 0 0", record: "b=500M,i=3Gi",
			spec: "containers: [{name: a}, {name: b, resources: {requests: {ephemeral-storage: 500M}}}], " +
				"initContainers: [{name: i, resources: {requests: {ephemeral-storage: 3Gi}}}]",
		},
		{
			name: "a program reads it", want: "1Gi",
			spec: "containers: [{name: a, resources: {requests: {ephemeral-storage: 1Gi}}, " +
				"env: [{name: A, valueFrom: {resourceFieldRef: {resource: requests.ephemeral-storage}}}]}]",
		},
		{
			name: "above its limit",
			spec: withResources("requests: {ephemeral-storage: 3Gi}, limits: {ephemeral-storage: 2Gi}"), refusal: aboveLimit,
		},
		{
			name: "a default", spec: plainJob, rule: rangeRule("{type: Container, default: {ephemeral-storage: 1Gi}}"),
			want: "0", record: "a=1Gi",
		},
		{name: "a minimum", spec: asking, rule: rangeRule("{type: Container, min: {ephemeral-storage: 1Mi}}"), want: "1Gi"},
		{
			name: "a ratio", spec: asking,
			rule: rangeRule("{type: Pod, maxLimitRequestRatio: {ephemeral-storage: 4}}"), want: "1Gi",
		},
		{name: "within a quota", spec: asking, rule: quotaRule("hard: {ephemeral-storage: 5Gi}"), want: "1Gi"},
		{name: "over a quota", spec: asking, rule: quotaRule("hard: {requests.ephemeral-storage: 5Mi}"), refusal: overQuota},
		{
			name: "a quota on limits", spec: asking, rule: quotaRule("hard: {limits.ephemeral-storage: 5Gi}"), want: "0",
			record: "a=1Gi",
		},
	}
	rewritingNamespace(r, "space")
	var rules []string
	for _, c := range cases {
		rules = append(rules, c.rule)
	}
	namespaces := ruledNamespaces(r, "space", rules...)
	for _, c := range cases {
		pod, err := tryPod(r, namespaces[c.rule], rewriteCase{spec: c.spec}.pod(r))
		if c.refusal != "" || err != nil {
			expect(r, c.refusal != "" && strings.Contains(fmt.Sprint(err), c.refusal), "%s: it gets %v", c.name, err)
			continue
		}
		record := pod.Annotations["gleaner.dev/original-space"]
		expect(r, requestsOf(pod) != "", "%s: the pod was not rewritten", c.name)
		expect(r, spaceOf(pod) == c.want && record == c.record,
			"%s: the pod requests %q, with the record %q", c.name, spaceOf(pod), record)
	}
}
