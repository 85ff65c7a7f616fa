package resource

import (
	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/runtimes"
	"gleaner.dev/gleaner/internal/setting"
	"gleaner.dev/gleaner/pkg/stats"
)

// Descriptor is all that the rest of the agent knows of a part before it is opened.
type Descriptor struct {
	// Name is the resource's, in lower case.
	Name string
	// Settings returns a new, empty group with the part's config keys. It is nil for a part without any.
	Settings func() setting.Group
	// Figures points to an empty struct of the type that its reports carry, for the reference. It may be nil.
	Figures any
	// Open reads the part's share of the ledger, and changes nothing on the node.
	Open func(Host, Node) (Part, error)
	// Check, if set, tells `gleaner doctor` what a machine lacks, without an agent's help. It changes nothing.
	// Each condition names its check, and one of the severity Info says what that check has found in order.
	Check func(Machine) []stats.Condition
}

// Host is what the agent has for its parts. One that only releases the node has just Settings and Runtime.
// Its functions are called often, from any goroutine, and must not block.
type Host struct {
	// Settings returns every part's settings that are in force. A part takes its own with [setting.Find].
	Settings func() setting.Groups
	// Runtime is nil on a node without a runtime socket.
	Runtime             runtimes.Runtime
	ProcMount, SysMount string
	// Object returns the Node, or nil while it is gone.
	Object func() *corev1.Node
	// Kubelet returns the kubelet's version, such as "v1.34.3".
	Kubelet func() string
	// Killed is told of each pod that a part kills, at the moment of the kill.
	Killed func(stats.Disruption)
}
