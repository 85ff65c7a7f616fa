package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/runtimes"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/stats"
)

const (
	nameSocket     = "set --runtime-endpoint to the socket that the kubelet uses"
	noSocketNeeded = "no runtime socket was found, and none is needed to observe"
)

// ownMachine leaves out what it cannot find. The checks of cgroups and the runtime say why.
func (d *doctor) ownMachine() resource.Machine {
	machine := resource.Machine{ProcMount: d.Host.ProcMount, Observing: d.config.Loop.Mode == controller.Observe}
	if status := d.answerOf(d.Host.Node).Status; status != nil { // It knows the Node's label and its own flags.
		machine.Observing = status.Mode == string(controller.Observe)
	}
	release, _ := os.ReadFile(filepath.Join(d.Host.ProcMount, "sys/kernel/osrelease")) // It only names the kernel.
	machine.Kernel = strings.TrimSpace(string(release))
	if tree, err := cgroups.Open(d.Host.CgroupMount); err == nil {
		machine.Cgroups = tree
	}
	if client, _ := d.findRuntime(); client != nil {
		machine.HasRuntime = true
		_ = client.Close()
	}
	return machine
}

// judgeHost returns what the host's agent reports for a check, and what else the parts find on the machine.
func (d *doctor) judgeHost(check string) findings {
	found := reported(d.answerOf(d.Host.Node).Status, check)
	for _, own := range judgeMachine(d.ownMachine(), check) {
		if own.Verdict == OK {
			found.otherwise(own.Detail)
		} else if !slices.ContainsFunc(found, func(told Finding) bool { return told.reason == own.reason }) {
			found = append(found, own)
		}
	}
	return found
}

func (d *doctor) checkOwnKernel(f *findings) {
	*f = d.judgeHost(stats.CheckKernel)
	if len(*f) == 0 {
		f.add(Skipped, "what the kernel can do shows only in its cgroups", "fix the cgroups check")
	}
}

func describeCgroups(version, driver string) string {
	return fmt.Sprintf("cgroup %s with the %s driver", version, driver)
}

func (d *doctor) checkOwnCgroups(f *findings) {
	tree, err := cgroups.Open(d.Host.CgroupMount)
	if err != nil {
		f.add(Failure, err.Error(), "point --cgroupfs at the host's /sys/fs/cgroup")
		return
	}
	access := ", writable"
	if !tree.Writable() {
		access = ", read-only, which is enough to observe"
	}
	*f = d.judgeHost(stats.CheckCgroups)
	f.otherwise(describeCgroups(string(tree.Version), string(tree.Driver)) + access)
}

func (d *doctor) findRuntime() (runtimes.Runtime, error) {
	var name string
	if nodes, _ := d.nodes(); len(nodes) == 1 { // Without the Node, any usual socket will do.
		name = nodes[0].ContainerRuntimeVersion
	}
	return runtimes.Find(d.Host.RuntimeEndpoint, name)
}

func (d *doctor) checkOwnRuntime(ctx context.Context, f *findings) {
	client, err := d.findRuntime()
	switch {
	case err != nil:
		f.add(Failure, err.Error(), nameSocket)
	case client == nil:
		*f = d.judgeHost(stats.CheckRuntime)
		f.otherwise(noSocketNeeded)
	default:
		defer func() { _ = client.Close() }()
		d.tryRuntime(ctx, client, f)
	}
}

// tryRuntime asks for the node's own containers, since a socket that answers may be another runtime's.
func (d *doctor) tryRuntime(ctx context.Context, client runtimes.Runtime, f *findings) {
	const idLength = 64
	var ids []string
	pods, _ := d.pods() // Without them, all that can be learned is whether it answers.
	for _, p := range pods {
		if p.container != "" {
			ids = append(ids, p.container)
		}
	}
	running := len(ids) > 0
	if !running {
		ids = []string{strings.Repeat("0", idLength)}
	}
	ctx, cancel := kube.WithTimeout(ctx, d.Timeout)
	defer cancel()
	for _, id := range ids {
		_, err := client.Inspect(ctx, id)
		if err == nil {
			f.add(OK, client.Name()+" answers, and knows this node's containers", "")
			return
		}
		if !errors.Is(err, runtimes.ErrNoContainer) {
			f.add(Failure, err.Error(), "start the runtime and let the agent use its socket, or "+nameSocket)
			return
		}
	}
	if running {
		f.add(Failure, client.Name()+" answers, but knows none of this node's containers", nameSocket)
	}
	f.otherwise(client.Name() + " answers")
}
