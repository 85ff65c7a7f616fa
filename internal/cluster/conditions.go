package cluster

import (
	"time"
	"unicode"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/stats"
)

// Advice is a mistake in some object of the cluster, for its owner.
type Advice struct {
	About           corev1.ObjectReference
	Reason, Message string
	// Fix says what to do about it.
	Fix string
}

// read tells of the conditions in a record. In observe mode the parts change nothing, so theirs are left out.
func (n *notices) read(t tick, advice []Advice) {
	n.readConditions(t.Time, t.Conditions)
	for _, a := range advice {
		mistake := notice{about: a.About, reason: a.Reason, message: a.Message, fix: a.Fix, cause: a.Message}
		n.holdForOwner(t.Time, mistake, 0)
	}
	if !t.observing() {
		for i := range t.Parts {
			n.readConditions(t.Time, t.Parts[i].Conditions)
		}
	}
	n.serveOwners(t.Time)
}

func (n *notices) readConditions(now time.Time, conditions []stats.Condition) {
	for _, c := range conditions {
		switch {
		case c.Event == nil:
		case c.Event.Once:
			n.add(now, noticeOf(c), n.kills)
		case c.Pod.Name != "":
			n.holdForOwner(now, noticeOf(c), c.Event.After)
		default:
			n.hold(now, noticeOf(c), c.Event.After)
		}
	}
}

func noticeOf(c stats.Condition) notice {
	what := notice{reason: c.Reason, message: c.Message, fix: c.Fix, topic: c.Topic}
	if c.Pod.Name != "" {
		what.about = podNamed(c.Pod.Namespace, c.Pod.Name, c.Pod.UID)
	}
	if c.Event != nil {
		what.cause = c.Event.Cause
		what.ending = c.Event.Ending
	}
	return what
}

// text is all that the notice says, for a reader who sees no fields.
func (n notice) text() string {
	first, size := utf8.DecodeRuneInString(n.message)
	text := string(unicode.ToUpper(first)) + n.message[size:]
	if n.fix != "" {
		text += ". What to do: " + n.fix
	}
	return text
}
