// Package parts lists the resources that the agent protects. No other package of the product imports a part.
package parts

import (
	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/resource/cpu"
	"gleaner.dev/gleaner/internal/resource/disk"
	"gleaner.dev/gleaner/internal/resource/memory"
	"gleaner.dev/gleaner/internal/resource/pids"
)

// All has a line for each resource.
var All = []resource.Descriptor{
	cpu.Descriptor,
	memory.Descriptor,
	disk.Descriptor,
	pids.Descriptor,
}
