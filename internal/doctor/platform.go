package doctor

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/util/version"

	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/stats"
)

// From outside, the platform is judged by what each Node and each agent report. host.go tries them.

const (
	noIdleClass    = " has no idle class for cgroups: BE pods get the minimum weight, and the default target falls to 70%"
	newerKernel    = "use Linux 5.15 or later"
	idleSafeKernel = "use Linux 6.12 or later"
	noSocket       = "no runtime socket: containers are admitted by direct writes, which a runtime's own update undoes until the next tick"
	mountSocket    = "unless that is meant, mount the directory of the runtime's socket below /host, or set --runtime-endpoint"
	mountCgroups   = "run the agent as root, with the host's /sys/fs/cgroup mounted writable"
)

// eachNode judges every node, with its agent's status if there is one.
func (e *exam) eachNode(f *findings, judge func(node, *stats.Status, *findings)) {
	nodes, err := e.nodes()
	if err != nil {
		f.unread("list nodes", err)
		return
	}
	var all folded
	for _, n := range nodes {
		var found findings
		judge(n, e.answerOf(n.name).Status, &found)
		all.add(n.name, found)
	}
	if all.addTo(f, "on"); len(nodes) == 0 {
		f.add(Skipped, "the cluster has no Linux node", "add one")
	}
}

// eachStatus judges what only an agent knows.
func (e *exam) eachStatus(f *findings, judge func(*stats.Status, *findings)) {
	var nodes folded
	for _, answer := range e.answers {
		if answer.Status != nil {
			var found findings
			judge(answer.Status, &found)
			nodes.add(answer.Node, found)
		}
	}
	if nodes.addTo(f, "on"); len(*f) == 0 {
		f.add(Skipped, "only a running agent knows", "fix the agent check")
	}
}

func idleIsUnsafe(status *stats.Status) bool {
	return status != nil && status.Platform.Lacks(stats.IdleUnsafe)
}

func (e *exam) checkKernel(_ context.Context, f *findings) {
	if e.Host != nil {
		if idleIsUnsafe(e.answerOf(e.Host.Node).Status) {
			f.add(Warning, stats.IdleUnsafe, idleSafeKernel)
		}
		e.checkOwnKernel(f)
		return
	}
	e.eachNode(f, func(n node, status *stats.Status, f *findings) {
		release, err := version.ParseGeneric(n.KernelVersion)
		switch name := "Linux " + n.KernelVersion; {
		case idleIsUnsafe(status):
			f.add(Warning, stats.IdleUnsafe, idleSafeKernel)
		case status != nil && status.Platform.IdleClass: // Some vendors add it to older kernels.
			f.add(OK, name+" has the idle class", "")
		case err != nil:
			f.add(Skipped, "the Node reports no kernel version", "check its kubelet")
		case release.LessThan(version.MajorMinor(5, 15)):
			f.add(Warning, name+", unless its vendor has added it,"+noIdleClass, newerKernel)
		default:
			f.add(OK, name+" is new enough for the idle class", "")
		}
	})
}

func (e *exam) checkCgroups(_ context.Context, f *findings) {
	if e.Host != nil {
		e.checkOwnCgroups(f)
		return
	}
	e.eachNode(f, func(_ node, status *stats.Status, f *findings) {
		if status == nil {
			f.add(Skipped, "only an agent can see them, and none has answered", "run `gleaner doctor --node-name NODE` on the node")
			return
		}
		p := status.Platform
		judgeCgroups(fmt.Sprintf("cgroup %s with the %s driver", p.Cgroups, p.Driver), !p.Lacks(stats.ReadOnly), status.Mode == string(controller.Observe), p.HasRuntime(), f)
	})
}

func judgeCgroups(layout string, writable, observing, hasRuntime bool, f *findings) {
	switch {
	case writable:
		f.add(OK, layout+", writable", "")
	case observing:
		f.add(OK, layout+", read-only, which is enough to observe", "")
	case hasRuntime:
		f.add(Warning, stats.ReadOnly+": no idle class, and quotas go through the runtime", mountCgroups)
	default:
		f.add(Failure, stats.ReadOnly+", and there is no runtime socket: nothing can be enforced", mountCgroups)
	}
}

func (e *exam) checkRuntime(ctx context.Context, f *findings) {
	if e.Host != nil {
		e.checkOwnRuntime(ctx, f)
		return
	}
	e.eachNode(f, func(n node, status *stats.Status, f *findings) {
		switch {
		case status == nil:
			f.add(Skipped, "only an agent can try "+cmp.Or(n.ContainerRuntimeVersion, "it")+", and none has answered", "run `gleaner doctor --node-name NODE` on the node")
		case !status.Platform.HasRuntime():
			judgeNoSocket(status.Mode == string(controller.Observe), f)
		case !status.Platform.RuntimeUp:
			f.add(Failure, "calls to "+n.ContainerRuntimeVersion+" fail", "see the agent's log, and the runtime's")
		default:
			f.add(OK, "the agent uses "+n.ContainerRuntimeVersion, "")
		}
	})
}

func judgeNoSocket(observing bool, f *findings) {
	if observing {
		f.add(OK, "no runtime socket, and none is needed to observe", "")
	} else {
		f.add(Warning, noSocket, mountSocket)
	}
}

// observing goes by the host's agent, which knows the Node's label and its own flags, or else by the config.
func (e *exam) observing() bool {
	if status := e.answerOf(e.Host.Node).Status; status != nil {
		return status.Mode == string(controller.Observe)
	}
	return e.config.Loop.Mode == controller.Observe
}
