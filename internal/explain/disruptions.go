package explain

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/audit"
)

// orOptOut follows the advice for a placed pod that has lost its place.
const orOptOut = ". If it must keep its place, " + audit.OptOut

// nodeShortages holds the words by which the kubelet says what its node is short of.
var nodeShortages = []struct {
	words []string
	what  string
	// fix is for a pod that is not placed.
	fix string
}{
	{[]string{"resource: ephemeral-storage", "DiskPressure"}, "disk space", "request the ephemeral-storage that it uses, or write less"},
	{[]string{"resource: inodes"}, "inodes", "raise its priority, or make fewer files"},
	{[]string{"resource: pids", "PIDPressure"}, "PIDs", "raise its priority, or start fewer processes and threads"},
	{[]string{"resource: memory", "MemoryPressure"}, "memory", "request what it uses: the kubelet first evicts the pods that are over their requests"},
}

// fixForKubelet goes by the kubelet's message about an eviction.
func fixForKubelet(message string, placed bool) string {
	for _, shortage := range nodeShortages {
		for _, words := range shortage.words {
			switch {
			case !strings.Contains(message, words):
			case placed:
				return "its node ran short of " + shortage.what + ", and the kubelet evicts placed pods before services: " + retry + orOptOut
			default:
				return "its node ran short of " + shortage.what + ": " + shortage.fix
			}
		}
	}
	if strings.Contains(message, "exceed") {
		return "it went over its own limit for disk space: raise that, or write less"
	}
	return "request what it uses: the kubelet first evicts the pods that are over their requests"
}

func fixForPreemption(placed bool) string {
	if placed {
		return "a placed pod is preempted by any pod that needs its place, whatever priority its owner gave it: " + retry + orOptOut
	}
	return retry + ", or raise its priority. No priority helps a pod that Gleaner has placed: " + audit.OptOut
}

// fixForDisruption goes by the condition DisruptionTarget.
func fixForDisruption(c corev1.PodCondition, placed bool) string {
	byKubelet := c.Reason == corev1.PodReasonTerminationByKubelet
	switch {
	case c.Reason == corev1.PodReasonPreemptionByScheduler, byKubelet && strings.Contains(c.Message, "preempted"):
		return fixForPreemption(placed)
	case byKubelet && strings.Contains(c.Message, "low on resource"):
		return fixForKubelet(c.Message, placed)
	}
	return retry
}
