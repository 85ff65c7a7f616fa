package cluster

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/stats"
)

// A pod that starts or ends can be out of reach for a moment.
const unenforcedFor = 5 * time.Second

// Advice is a mistake in some object of the cluster, for its owner.
type Advice struct {
	About           corev1.ObjectReference
	Reason, Message string
}

var (
	// The report's shortage is a lasting one already. The wait is for a pod that is done, and about to end.
	shortageEnds = &ending{ShortageEnded, "The pod is no longer held far below the CPU that it wants", 5 * time.Second}
	sloMended    = &ending{SLOMended, "The agent no longer finds fault with the pod's SLO", settle}
)

// read tells of the conditions in a record. In observe mode it tells only of what has been set in vain.
func (n *notices) read(t tick, advice []Advice) {
	n.readSettings(t)
	for _, problem := range t.Sources.Problems {
		if problem.Pod == "" {
			n.hold(t.Time, notice{reason: SLOIgnored, message: "The PromQL query fails: " + problem.Cause}, settle)
		} else {
			n.holdForOwner(t.Time, notice{
				about: podNamed(problem.Namespace, problem.Pod, ""), reason: SLOIgnored, cause: problem.Cause, ending: sloMended,
				message: "The pod's SLO has no effect: " + problem.Cause,
			}, settle)
		}
	}
	for _, a := range advice {
		n.holdForOwner(t.Time, notice{about: a.About, reason: a.Reason, message: a.Message, cause: a.Message}, 0)
	}
	if !t.observing() {
		n.readMemory(t)
		n.readCPU(t)
		n.readDisks(t)
		n.readPIDs(t)
	}
	n.serveOwners(t.Time)
}

func (n *notices) readSettings(t tick) {
	if t.Config.LabelRefused != "" {
		n.hold(t.Time, notice{reason: "ModeLabelRefused", message: fmt.Sprintf(
			"The node's label is ignored, and the mode is %s: %s", t.Mode, t.Config.LabelRefused)}, 0)
	}
	if t.Config.Refused != "" {
		n.hold(t.Time, notice{reason: "ConfigRefused", message: fmt.Sprintf(
			"The config is refused, and %s: %s", t.Config.Fallback(), t.Config.Refused)}, 0)
	}
	if t.Influx != nil && t.Influx.Problem != "" {
		n.hold(t.Time, notice{reason: "StatsNotWritten", message: "Stats do not reach InfluxDB: " + t.Influx.Problem + FixFollows + stats.InfluxFix}, settle)
	}
	// A whole fleet that observes is meant to. Suppress mode shows as BEDisabled.
	if t.observing() && t.Config.ModeByLabel && t.BEPods > 0 {
		n.hold(t.Time, notice{reason: "Observing", message: "The node's best-effort pods are not held back, " +
			"because its label gleaner.dev/mode is observe" + FixFollows + "remove the label"}, settle)
	}
}

func (n *notices) readCPU(t tick) {
	if t.Feedback.NotTheCause {
		n.hold(t.Time, notice{reason: "BENotTheCause", message: fmt.Sprintf(
			"%s did not recover with best-effort pods at their minimum, so they get their CPU back: its slack is %.2f", t.Feedback.App, t.Feedback.Slack)}, 0)
	}
	short := map[string]int{}
	for _, pod := range t.Pods {
		if pod.Shortage != nil {
			short[pod.Namespace]++
		}
	}
	for _, pod := range t.Pods {
		about := podNamed(pod.Namespace, pod.Name, "")
		if pod.NotEnforced != "" {
			n.holdForOwner(t.Time, notice{about: about, reason: NotEnforced, message: "The pod is not held back: " + pod.NotEnforced}, unenforcedFor)
		}
		if pod.Starved {
			n.holdForOwner(t.Time, notice{about: about, reason: Starved, message: "The node is full, and the pod gets only enough CPU for its probes"}, 0)
		}
		if s := pod.Shortage; s != nil {
			message := "This best-effort pod " + s.String()
			if short[pod.Namespace] > 1 { // Not each of them may get an Event of its own.
				message += fmt.Sprintf(". %d pods of this namespace are short of CPU there", short[pod.Namespace])
			}
			n.holdForOwner(t.Time, notice{about: about, reason: Shortage, cause: string(s.Cause), ending: shortageEnds, message: message + FixFollows + s.Fix()}, 0)
		}
	}
}
