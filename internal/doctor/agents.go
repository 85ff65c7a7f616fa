package doctor

import (
	"context"
	"errors"
	"slices"
	"strings"
	"syscall"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gleaner.dev/gleaner/internal/fleet"
	"gleaner.dev/gleaner/pkg/stats"
)

func (e *exam) checkAgents(ctx context.Context, f *findings) {
	if e.Host != nil {
		e.checkOwnAgent(ctx, f)
		return
	}
	var err error
	if e.answers, err = e.fleet.AskAll(ctx, ""); errors.Is(err, fleet.ErrNoAgents) {
		f.add(Failure, "no agent runs in namespace "+e.Namespace, "install Gleaner, or name its namespace with -n")
		return
	} else if err != nil {
		f.unread("list the agents' pods", err)
		return
	}
	var nodes byNode
	for _, answer := range e.answers {
		var found findings
		switch {
		case answer.Pod == "":
			found.add(Warning, "no agent runs, so nothing holds BE pods back", "widen the DaemonSet's nodeSelector and tolerations, or keep BE pods away")
		case apierrors.IsForbidden(answer.Cause):
			found.add(Skipped, "no permission to port-forward to the agent", "grant get and create on pods/portforward in namespace "+e.Namespace)
		case answer.Status == nil:
			found.add(Failure, answer.Error, "see `kubectl -n "+e.Namespace+" describe pod` and `logs` for the node's agent")
		default:
			judgeAgent(answer.Status, &found)
		}
		nodes.add(answer.Node, found)
	}
	nodes.addTo(f)
}

func (e *exam) checkOwnAgent(ctx context.Context, f *findings) {
	ctx, cancel := fleet.WithTimeout(ctx, e.Timeout)
	defer cancel()
	switch status, err := fleet.AskLocal(ctx, e.Host.Port, fleet.Brief); {
	case errors.Is(err, syscall.ECONNREFUSED) && !e.Host.InPod:
		f.add(Skipped, "no agent listens on port "+e.Host.Port, "if one runs, give its address with --listen")
	case err != nil:
		f.add(Failure, err.Error(), "see the agent's log")
	default:
		e.answers = []fleet.Answer{{Node: e.Host.Node, Status: status}}
		judgeAgent(status, f)
	}
}

func judgeAgent(status *stats.Status, f *findings) {
	for _, trouble := range status.Troubles() {
		verdict := Warning
		if trouble.Grave {
			verdict = Failure
		}
		f.add(verdict, trouble.Text, "see `gleaner status` for the node, and the agent's log")
	}
	f.otherwise("the agent runs in " + status.Mode + " mode")
}

// answerOf returns an empty answer for a node that was not asked. The answers are sorted by node.
func (e *exam) answerOf(node string) fleet.Answer {
	if i, found := slices.BinarySearchFunc(e.answers, node, func(a fleet.Answer, node string) int { return strings.Compare(a.Node, node) }); found {
		return e.answers[i]
	}
	return fleet.Answer{}
}
