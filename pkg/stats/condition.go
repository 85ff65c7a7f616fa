package stats

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Condition is one fact about the node or a pod, as judged and worded by whoever knows it.
// `status`, `doctor`, `explain` and Events all pass these words on.
type Condition struct {
	// Reason names the kind of fact in one word, such as DiskBounded. It is also the reason of the Event.
	Reason string `json:"reason"`
	// Pod is empty if the condition is about the node.
	Pod      PodRef   `json:"pod,omitzero"`
	Severity Severity `json:"severity"`
	// Message is a whole sentence without its capital and its full stop. It calls its pod "the pod".
	Message string `json:"message"`
	// Fix says what the reader can do: a pod's owner for a pod, and the operator for the node.
	Fix string `json:"fix,omitempty"`
	// Topic is the question of a pod's owner that the condition answers.
	Topic Topic `json:"topic,omitempty"`
	// Check is the check of `doctor` under which the condition is listed. For a part, it is the part's name unless set.
	Check string `json:"check,omitempty"`
	// Event is nil if the condition gets no Event.
	Event *EventRule `json:"-"`
}

// String is the message, after the name of its pod if it has one.
func (c Condition) String() string {
	if c.Pod.Name == "" {
		return c.Message
	}
	return c.Pod.String() + ": " + c.Message
}

// PodRef names a pod. Its UID may be unknown.
type PodRef struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid,omitempty"`
}

func (p PodRef) String() string { return p.Namespace + "/" + p.Name }

// Severity says how much a condition matters to the operator.
type Severity string

// The severities, from the mildest up.
const (
	// Info is the agent doing its job.
	Info Severity = "info"
	// Advice is a limit of the node, or a choice in the config, that the operator may not know of.
	Advice Severity = "advice"
	// Warning means that the agent does less than it was told to.
	Warning Severity = "warning"
	// Failure means that it does something other than it was told to.
	Failure Severity = "failure"
)

// IsProblem reports whether the agent falls short of what it was told to do.
func (s Severity) IsProblem() bool { return s == Warning || s == Failure }

// Topic is a question that a pod's owner asks.
type Topic string

// The topics that an agent answers.
const (
	TopicMistake Topic = "mistake"
	TopicSlow    Topic = "slow"
	TopicKilled  Topic = "killed"
	TopicEvicted Topic = "evicted"
	TopicFailed  Topic = "failed"
	TopicLive    Topic = "live"
)

// The checks of `doctor` that belong to no one part.
const (
	CheckAgent    = "agent"
	CheckKernel   = "kernel"
	CheckCgroups  = "cgroups"
	CheckRuntime  = "runtime"
	CheckInfluxDB = "influxdb"
	CheckSLO      = "slo"
)

// Settle is a wait that outlasts a pod's start, a restart of its container, or one of InfluxDB.
const Settle = 15 * time.Second

// EventRule says when a condition gets an Event.
type EventRule struct {
	// After is how long the condition must last first.
	After time.Duration
	// Cause tells the condition's forms apart. When it changes, there is another Event.
	Cause string
	// Ending, if set, is told when the condition has passed. Until then the Event is repeated before it expires.
	Ending *Ending
	// Once is set for something that happened, such as a kill. It is in one record only, and is told at once.
	Once bool
}

// Ending is the Event that says that a condition has passed.
type Ending struct {
	Reason, Message string
	// After is how long the condition must have been away.
	After time.Duration
}
