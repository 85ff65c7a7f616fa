package pids

import "gleaner.dev/gleaner/internal/resource"

// Descriptor describes the part for process IDs, which has no config keys.
var Descriptor = resource.Descriptor{
	Name: "pids",
	Open: func(host resource.Host, node resource.Node) (resource.Part, error) {
		return Options{ProcMount: host.ProcMount}.Open(node)
	},
}
