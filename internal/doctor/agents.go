package doctor

import (
	"context"
	"errors"
	"slices"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gleaner.dev/gleaner/internal/fleet"
	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/pkg/stats"
)

const (
	installOrName = "install Gleaner, or name its namespace with -n"
	useItsVersion = "run the command in the agent's pod, or finish the upgrade"
)

func (d *doctor) checkAgents(ctx context.Context, f *findings) {
	if d.Host != nil {
		d.checkOwnAgent(ctx, f)
		return
	}
	var err error
	d.answers, err = d.fleet.AskAll(ctx, "")
	switch {
	case errors.Is(err, fleet.ErrHidden):
		f.add(Skipped, err.Error(), asAnother)
	case errors.Is(err, fleet.ErrElsewhere):
		f.add(Failure, err.Error(), "give that one with -n")
	case errors.Is(err, fleet.ErrNoAgents):
		d.agentsKnown = true
		f.add(Failure, "no agent runs in namespace "+d.Namespace, installOrName)
	case err != nil:
		f.unread("list the agents' pods", err)
	default:
		d.agentsKnown = true
		var nodes folded
		for _, answer := range d.answers {
			nodes.add(answer.Node, d.judgeAnswer(answer))
		}
		nodes.addTo(f, "on")
	}
}

func (d *doctor) judgeAnswer(answer fleet.Answer) (f findings) {
	kubectl := "see `kubectl -n " + d.Namespace
	switch {
	case answer.Pod == "":
		f.add(Warning, "no agent runs, so nothing holds BE pods back",
			"widen the DaemonSet's nodeSelector and tolerations, or keep BE pods away")
	case errors.Is(answer.Cause, fleet.ErrCrashing):
		f.add(Failure, answer.Error,
			kubectl+" logs --previous` for the node's agent. Until it runs, new BE pods are not held back")
	case apierrors.IsForbidden(answer.Cause):
		f.add(Skipped, "no permission to port-forward to the agent",
			"grant get and create on pods/portforward in namespace "+d.Namespace)
	case errors.Is(answer.Cause, fleet.ErrOtherVersion):
		f.add(Warning, answer.Error, useItsVersion)
	case answer.Status == nil:
		f.add(Failure, answer.Error, kubectl+" describe pod` and `logs` for the node's agent")
	default:
		return judgeAgent(answer.Status)
	}
	return f
}

func (d *doctor) checkOwnAgent(ctx context.Context, f *findings) {
	ctx, cancel := kube.WithTimeout(ctx, d.Timeout)
	defer cancel()
	status, err := fleet.AskLocal(ctx, d.Host.Port, fleet.Brief)
	switch {
	case errors.Is(err, syscall.ECONNREFUSED) && !d.Host.InPod:
		f.add(Skipped, "no agent listens on port "+d.Host.Port, "if one runs, give its address with --listen")
		d.agentsKnown = !d.nodeHasAgent(ctx)
	case errors.Is(err, fleet.ErrOtherVersion):
		f.add(Warning, err.Error(), useItsVersion)
	case err != nil:
		f.add(Failure, err.Error(), "see the agent's log")
	default:
		d.agentsKnown = true
		d.answers = []fleet.Answer{{Node: d.Host.Node, Status: status}}
		*f = judgeAgent(status)
	}
}

// nodeHasAgent finds one in a pod, whose port is not on the node's loopback. Without the API server it finds none.
func (d *doctor) nodeHasAgent(ctx context.Context) (has bool) {
	if d.fleet != nil {
		options := d.inView("spec.nodeName")
		options.LabelSelector = kube.AgentLabel
		_ = d.fleet.EachPod(ctx, "", options, func(*corev1.Pod) { has = true })
	}
	return has
}

func judgeAgent(status *stats.Status) findings {
	found := reported(status, stats.CheckAgent)
	found.otherwise("the agent runs in " + status.Mode + " mode")
	return found
}

// answerOf returns an empty answer for a node that was not asked. The answers are sorted by node.
func (d *doctor) answerOf(node string) fleet.Answer {
	byNode := func(a fleet.Answer, node string) int { return strings.Compare(a.Node, node) }
	if i, found := slices.BinarySearchFunc(d.answers, node, byNode); found {
		return d.answers[i]
	}
	return fleet.Answer{}
}
