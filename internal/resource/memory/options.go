package memory

import (
	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/runtimes"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// Settings are the operator's choices.
type Settings struct {
	Protect bool
	// Headroom is zero for auto.
	Headroom units.MemoryAmount
	// Offered is set if the node offers batch memory.
	Offered bool
}

// DefaultSettings returns the settings of an agent without a config file.
func DefaultSettings() Settings { return Settings{Protect: true} }

// Options connect the part to a node. One that only releases needs just Settings.
type Options struct {
	// Settings and Node, which returns nil while the Node is gone, are asked often, from any goroutine, and must not block.
	Settings  func() Settings
	Node      func() *corev1.Node
	ProcMount string
	// Runtime is nil on a node without a runtime socket.
	Runtime runtimes.Runtime
	// Killed is told of each victim at the moment of its kill, from any goroutine. It must not block.
	Killed func(stats.Kill)
}
