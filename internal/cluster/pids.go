package cluster

import "fmt"

// PIDsBounded is the reason of the Event on a pod whose forks fail at the agent's limit.
const PIDsBounded = "PIDsBounded"

func (n *notices) readPIDs(t tick) {
	const fix = "start fewer threads and processes at once, or wait for those that have ended"
	for _, pod := range t.OutOfPIDs {
		message := fmt.Sprintf("This best-effort pod has the %d PIDs that the node can spare for it, so its forks fail", pod.Limit)
		n.holdForOwner(t.Time, notice{about: podNamed(pod.Namespace, pod.Name, ""), reason: PIDsBounded, message: message + FixFollows + fix}, 0)
	}
}
