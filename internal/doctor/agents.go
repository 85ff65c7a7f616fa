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
	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/stats"
)

func (e *exam) checkAgents(ctx context.Context, f *findings) {
	if e.Host != nil {
		e.checkOwnAgent(ctx, f)
		return
	}
	var err error
	switch e.answers, err = e.fleet.AskAll(ctx, ""); {
	case errors.Is(err, fleet.ErrHidden):
		f.add(Skipped, err.Error(), asAnother)
		return
	case errors.Is(err, fleet.ErrElsewhere):
		f.add(Failure, err.Error(), "give that one with -n")
		return
	case errors.Is(err, fleet.ErrNoAgents):
		f.add(Failure, "no agent runs in namespace "+e.Namespace, "install Gleaner, or name its namespace with -n")
		e.agentsKnown = true
		return
	case err != nil:
		f.unread("list the agents' pods", err)
		return
	}
	e.agentsKnown = true
	var nodes folded
	for _, answer := range e.answers {
		var found findings
		switch {
		case answer.Pod == "":
			found.add(Warning, "no agent runs, so nothing holds BE pods back", "widen the DaemonSet's nodeSelector and tolerations, or keep BE pods away")
		case errors.Is(answer.Cause, fleet.ErrCrashing):
			found.add(Failure, answer.Error, "see `kubectl -n "+e.Namespace+" logs --previous` for the node's agent. Until it runs, new BE pods are not held back")
		case apierrors.IsForbidden(answer.Cause):
			found.add(Skipped, "no permission to port-forward to the agent", "grant get and create on pods/portforward in namespace "+e.Namespace)
		case answer.Status == nil:
			found.add(Failure, answer.Error, "see `kubectl -n "+e.Namespace+" describe pod` and `logs` for the node's agent")
		default:
			judgeAgent(answer.Status, &found)
		}
		nodes.add(answer.Node, found)
	}
	nodes.addTo(f, "on")
}

func (e *exam) checkOwnAgent(ctx context.Context, f *findings) {
	ctx, cancel := kube.WithTimeout(ctx, e.Timeout)
	defer cancel()
	switch status, err := fleet.AskLocal(ctx, e.Host.Port, fleet.Brief); {
	case errors.Is(err, syscall.ECONNREFUSED) && !e.Host.InPod:
		f.add(Skipped, "no agent listens on port "+e.Host.Port, "if one runs, give its address with --listen")
		e.agentsKnown = !e.nodeHasAgent(ctx)
	case err != nil:
		f.add(Failure, err.Error(), "see the agent's log")
	default:
		e.answers, e.agentsKnown = []fleet.Answer{{Node: e.Host.Node, Status: status}}, true
		judgeAgent(status, f)
	}
}

// nodeHasAgent finds one in a pod, whose port is not on the node's loopback. Without the API server it finds none.
func (e *exam) nodeHasAgent(ctx context.Context) (has bool) {
	if e.fleet != nil {
		options := e.inView("spec.nodeName")
		options.LabelSelector = kube.AgentLabel
		_ = e.fleet.EachPod(ctx, "", options, func(*corev1.Pod) { has = true })
	}
	return has
}

// modeWarnings are for the modes that nobody means to stay in.
var modeWarnings = map[string]string{
	string(controller.Observe):  "the agent runs in observe mode, so no BE pod is held back and no service is protected",
	string(controller.Suppress): "the agent runs in suppress mode, so every BE pod is held at the minimum",
}

func judgeAgent(status *stats.Status, f *findings) {
	own := *status // InfluxDB and the pods' SLOs have checks of their own.
	own.Influx, own.Sources.Problems = nil, slices.DeleteFunc(slices.Clone(own.Sources.Problems), func(p stats.Problem) bool { return p.Pod != "" })
	if own.Disk != nil && own.Disk.Problem == stats.DiskKernelUnsafe { // So has that.
		own.Disk = nil
	}
	for _, trouble := range own.Troubles() {
		verdict := Warning
		if trouble.Grave {
			verdict = Failure
		}
		f.add(verdict, trouble.Text, trouble.Fix)
	}
	if warning := modeWarnings[status.Mode]; warning != "" && status.Config.ModeByLabel {
		f.add(Warning, warning, "unless that is meant, run `kubectl label node NODE gleaner.dev/mode-`")
	} else if warning != "" {
		f.add(Warning, warning, "unless that is meant, set mode: enforce in the config")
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
