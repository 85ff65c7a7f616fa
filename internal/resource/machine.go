package resource

import "gleaner.dev/gleaner/pkg/cgroups"

// Machine is what `gleaner doctor` can see of a node without its agent.
type Machine struct {
	// Kernel is the kernel's release, such as 6.12.0. From outside the node, nothing else is known.
	Kernel string
	// ProcMount is set only on the node itself.
	ProcMount string
	// Cgroups is nil if they cannot be opened.
	Cgroups *cgroups.Tree
	// HasRuntime is set if there is a container runtime's socket.
	HasRuntime bool
	// Observing is set if the node's agent is in observe mode, or would be.
	Observing bool
}
