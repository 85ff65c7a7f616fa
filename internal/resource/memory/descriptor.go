package memory

import (
	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/resource/memory/memstats"
	"gleaner.dev/gleaner/internal/runtimes"
	"gleaner.dev/gleaner/internal/setting"
	"gleaner.dev/gleaner/pkg/stats"
)

// Descriptor describes the part for memory.
var Descriptor = resource.Descriptor{
	Name:     "memory",
	Settings: func() setting.Group { return new(Settings) },
	Figures:  new(memstats.Figures),
	Open: func(host resource.Host, node resource.Node) (resource.Part, error) {
		settings := func() Settings { return *setting.Find[*Settings](host.Settings()) }
		return Options{
			Settings: settings, Node: host.Object, ProcMount: host.ProcMount, Runtime: host.Runtime,
			Killed: host.Killed,
		}.Open(node)
	},
}

// Options connect the part to a node. One that only releases needs just Settings.
type Options struct {
	// Settings and Node are asked often, from any goroutine, and must not block. Node returns nil while it is gone.
	Settings  func() Settings
	Node      func() *corev1.Node
	ProcMount string
	// Runtime is nil on a node without a runtime socket.
	Runtime runtimes.Runtime
	// Killed is told of each victim at the moment of its kill, from any goroutine. It must not block.
	Killed func(stats.Disruption)
}
