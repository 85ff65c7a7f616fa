package doctor

import (
	"cmp"
	"context"

	"gleaner.dev/gleaner/internal/parts"
	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/pkg/stats"
)

// From outside, the platform is judged by what each Node and each agent report. host.go tries it on the node.

const runOnTheNode = "run `gleaner doctor --node-name NODE` on the node"

// judgeMachine returns what the parts find for a check without an agent, or else what they find in order.
func judgeMachine(machine resource.Machine, check string) (f findings) {
	var conditions []stats.Condition
	for _, part := range parts.All {
		if part.Check != nil {
			conditions = append(conditions, part.Check(machine)...)
		}
	}
	f.addConditions(conditions, "", check)
	for _, c := range conditions {
		if c.Check == check {
			f.otherwise(c.Message)
		}
	}
	return f
}

// eachNode gives each node its agent's findings for a check. judge is for the nodes that are left without any.
// It gets a nil status if the agent has not answered.
func (d *doctor) eachNode(f *findings, check string, judge func(node, *stats.Status, *findings)) {
	nodes, err := d.nodes()
	if err != nil {
		f.unread("list nodes", err)
		return
	}
	if len(nodes) == 0 {
		f.add(Skipped, "the cluster has no Linux node", "add one")
	}
	var all folded
	for _, n := range nodes {
		status := d.answerOf(n.name).Status
		found := reported(status, check)
		if len(found) == 0 {
			judge(n, status, &found)
		}
		all.add(n.name, found)
	}
	all.addTo(f, "on")
}

func (d *doctor) checkKernel(_ context.Context, f *findings) {
	if d.Host != nil {
		d.checkOwnKernel(f)
		return
	}
	d.eachNode(f, stats.CheckKernel, func(n node, status *stats.Status, f *findings) {
		if status != nil { // It knows better than a version does, since vendors add features to older kernels.
			f.add(OK, "the agent finds nothing missing in Linux "+n.KernelVersion, "")
			return
		}
		*f = judgeMachine(resource.Machine{Kernel: n.KernelVersion}, stats.CheckKernel)
		if len(*f) == 0 {
			f.add(Skipped, "the Node reports no kernel version", "check its kubelet")
		}
	})
}

func (d *doctor) checkCgroups(_ context.Context, f *findings) {
	if d.Host != nil {
		d.checkOwnCgroups(f)
		return
	}
	d.eachNode(f, stats.CheckCgroups, func(_ node, status *stats.Status, f *findings) {
		if status == nil {
			f.add(Skipped, "only an agent can see the cgroups, and none has answered", runOnTheNode)
			return
		}
		f.add(OK, describeCgroups(status.Host.Cgroups, status.Host.Driver), "")
	})
}

func (d *doctor) checkRuntime(ctx context.Context, f *findings) {
	if d.Host != nil {
		d.checkOwnRuntime(ctx, f)
		return
	}
	d.eachNode(f, stats.CheckRuntime, func(n node, status *stats.Status, f *findings) {
		switch {
		case status == nil:
			f.add(Skipped, "only an agent can try the container runtime, and none has answered", runOnTheNode)
		case status.Host.Runtime == "":
			f.add(OK, noSocketNeeded, "")
		default:
			f.add(OK, "the agent uses "+cmp.Or(n.ContainerRuntimeVersion, status.Host.Runtime), "")
		}
	})
}
