package explain

import (
	"strings"
	"testing"
)

func TestWhyAPodLostItsPlace(t *testing.T) {
	const placed, optOut = "priorityClassName: gleaner-best-effort", `gleaner.dev/reclaim: "false"`
	said := func(source, reason, message string) string {
		return strings.Replace(event("p", source, reason, "01", ""), "said-"+reason, `"`+message+`"`, 1)
	}
	disrupted := func(reason, message string) string {
		return `conditions: [{type: DisruptionTarget, status: "True", reason: ` + reason + `, message: "` + message + `"}]`
	}
	const noDisk, noPIDs = "The node was low on resource: ephemeral-storage.", "The node was low on resource: pids."
	for name, c := range map[string]struct{ spec, status, events, has, no string }{
		"preempted": {
			placed, "", said("default-scheduler", "Preempted", "Preempted by pod"),
			"a placed pod is preempted", "raise its priority",
		},
		"preempted, with no Event": {
			placed, disrupted("PreemptionByScheduler", "preempting"), "", optOut, "raise its priority",
		},
		"preempted, and not placed": {
			"", disrupted("PreemptionByScheduler", "preempting"), "", "raise its priority", "a placed pod is preempted",
		},
		"disk space": {
			placed, "", said("kubelet", "Evicted", noDisk),
			"short of disk space, and the kubelet evicts placed pods before", "request what it uses",
		},
		"PIDs, with no Event": {
			placed, disrupted("TerminationByKubelet", noPIDs), "",
			"short of PIDs, and the kubelet evicts placed pods", "request what it uses",
		},
		"disk space, and not placed": {"", "", said("kubelet", "Evicted", noDisk), "request the ephemeral-storage", optOut},
		"turned away for disk space": {
			placed, `reason: Evicted, message: "Pod was rejected: The node had condition: [DiskPressure]."`, "",
			"short of disk space", "{failed",
		},
		"its own limit for its files": {
			placed, "", said("kubelet", "Evicted", "Pod ephemeral local storage usage exceeds the total limit"),
			"its own limit", optOut,
		},
	} {
		pod := `{metadata: {namespace: data, name: p, uid: p}, spec: {nodeName: node, ` + c.spec + `},
  status: {phase: Failed, ` + c.status + `}}`
		story{pod, c.events, c.has, c.no}.check(t, name, nil)
	}
}
