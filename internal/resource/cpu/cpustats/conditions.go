package cpustats

import (
	"fmt"
	"time"

	"gleaner.dev/gleaner/pkg/stats"
)

// The reasons of the Events on a pod.
const (
	Shortage      = "CPUShortage"
	ShortageEnded = "CPUShortageEnded"
	Starved       = "Starved"
	NotEnforced   = "NotEnforced"
)

var (
	// A pod that starts or ends can be out of reach for a moment.
	notEnforcedEvent = &stats.EventRule{After: 5 * time.Second}
	// A shortage in the figures is a lasting one already. The wait is for a pod that is done, and about to end.
	shortageEnding = &stats.Ending{
		Reason: ShortageEnded, Message: "the pod is no longer short of CPU", After: 5 * time.Second,
	}
)

const otherNode = "wait, or move it to a node whose label hyperpilot.io/be-enabled is true"

// causes are read by a pod's owner, so they name no other pod.
var causes = map[stats.Cause]struct{ why, fix string }{
	stats.Suppressed: {
		why: "the operator has put its node in suppress mode",
		fix: "ask the operator, or move it to another node",
	},
	stats.ServiceSuffers: {why: "a service on its node is slow, and best-effort work is cut for it", fix: otherNode},
	stats.LoadUnknown:    {why: "the agent cannot read its node's load", fix: "tell the operator"},
	stats.NodeBusy:       {why: "other work needs its node's CPU", fix: otherNode},
	stats.AtMaximum: {
		why: "the operator's cpu.maxQuota allows a container no more",
		fix: "split the work among more pods, or use fewer threads",
	},
	stats.BudgetShared: {
		why: "the best-effort work on its node wants more than there is to spare",
		fix: "run fewer pods or threads on one node",
	},
}

// describeShortage returns a predicate, whose subject is the pod.
func describeShortage(s *stats.Shortage) string {
	gets := "gets next to no CPU"
	if s.Demand > 0 {
		gets = fmt.Sprintf("gets %v of CPU and wants about %v", s.Use, s.Demand)
	}
	return gets + ", because " + causes[s.Cause].why
}

func fixFor(cause stats.Cause) string {
	return causes[cause].fix + ". If it cannot wait, label it hyperpilot.io/wclass=HP and request its CPU"
}

func refOf(pod stats.Pod) stats.PodRef { return stats.PodRef{Namespace: pod.Namespace, Name: pod.Name} }

func podConditions(pods []stats.Pod) (conditions []stats.Condition) {
	shortIn := map[string]int{}
	for _, pod := range pods {
		if pod.Shortage != nil {
			shortIn[pod.Namespace]++
		}
	}
	for _, pod := range pods {
		if pod.NotEnforced != "" {
			conditions = append(conditions, stats.Condition{
				Reason: NotEnforced, Pod: refOf(pod), Severity: stats.Warning, Topic: stats.TopicLive,
				Check: stats.CheckAgent, Message: "the pod is not held back: " + pod.NotEnforced,
				Fix: "have the operator look at the agent's log", Event: notEnforcedEvent,
			})
		}
		if pod.Starved {
			conditions = append(conditions, stats.Condition{
				Reason: Starved, Pod: refOf(pod), Severity: stats.Info, // An owner who asks is told of the shortage that follows.
				Message: "the node is full, and the pod gets only enough CPU for its probes",
				Fix:     fixFor(stats.NodeBusy), Event: &stats.EventRule{},
			})
		}
		if pod.Shortage != nil {
			conditions = append(conditions, shortageOf(pod, shortIn[pod.Namespace]))
		}
	}
	return conditions
}

// shortageOf also counts the pod's neighbours that are short, since not each of them may get an Event of its own.
func shortageOf(pod stats.Pod, inNamespace int) stats.Condition {
	message := "this best-effort pod " + describeShortage(pod.Shortage)
	if inNamespace > 1 {
		message += fmt.Sprintf(". %d pods of this namespace are short of CPU there", inNamespace)
	}
	cause := pod.Shortage.Cause
	return stats.Condition{
		Reason: Shortage, Pod: refOf(pod), Severity: stats.Info, Topic: stats.TopicSlow,
		Message: message, Fix: fixFor(cause), Event: &stats.EventRule{Cause: string(cause), Ending: shortageEnding},
	}
}

func nodeConditions(cpu *stats.CPU, observing bool) (conditions []stats.Condition) {
	if f := cpu.Feedback; f.NotTheCause {
		message := fmt.Sprintf("%s did not recover with best-effort pods at their minimum, "+
			"so they get their CPU back: its slack is %.2f", f.App, f.Slack)
		conditions = append(conditions,
			stats.Condition{Reason: "BENotTheCause", Severity: stats.Info, Message: message, Event: &stats.EventRule{}})
	}
	platform := cpu.Platform
	if platform.HasRuntime() && !platform.RuntimeUp {
		conditions = append(conditions, stats.Condition{
			Reason: "RuntimeFails", Severity: stats.Failure, Check: stats.CheckRuntime,
			Message: "calls to " + platform.Runtime + " fail", Fix: stats.SeeLog + ", and the runtime's",
		})
	}
	return append(conditions, FallbackConditions(platform.Fallbacks, observing)...)
}

const mountCgroups = "run the agent as root, with the host's /sys/fs/cgroup mounted writable"

// ofFallback has each fallback's condition, less its message.
var ofFallback = map[string]stats.Condition{
	stats.NothingEnforced: {
		Reason: "NothingEnforced", Severity: stats.Failure, Check: stats.CheckCgroups, Fix: mountCgroups,
	},
	stats.RuntimeOnly: {Reason: "CgroupsReadOnly", Severity: stats.Advice, Check: stats.CheckCgroups, Fix: mountCgroups},
	stats.NoRuntimeSocket: {
		Reason: "NoRuntimeSocket", Severity: stats.Advice, Check: stats.CheckRuntime,
		Fix: "unless that is meant, mount the directory of the runtime's socket below /host, or set --runtime-endpoint",
	},
	stats.NoIdleClass: {
		Reason: "NoIdleClass", Severity: stats.Advice, Check: stats.CheckKernel, Fix: "use Linux 5.15 or later",
	},
	stats.IdleUnsafe: {
		Reason: "IdleClassUnsafe", Severity: stats.Advice, Check: stats.CheckKernel, Fix: "use Linux 6.12 or later",
	},
}

// FallbackConditions leaves out what an agent that observes can do without: it changes no pod's CPU.
func FallbackConditions(fallbacks []string, observing bool) (conditions []stats.Condition) {
	for _, fallback := range fallbacks {
		c := ofFallback[fallback]
		c.Message = fallback
		if !observing || c.Check == stats.CheckKernel {
			conditions = append(conditions, c)
		}
		if fallback == stats.NothingEnforced && !observing { // Either of its causes can be mended.
			noSocket := ofFallback[stats.NoRuntimeSocket]
			noSocket.Message = "no runtime socket was found"
			conditions = append(conditions, noSocket)
		}
	}
	return conditions
}
