package disk

import (
	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/resource/disk/diskstats"
	"gleaner.dev/gleaner/internal/setting"
)

// Descriptor describes the part for disks.
var Descriptor = resource.Descriptor{
	Name:     "disk",
	Settings: func() setting.Group { return new(Settings) },
	Figures:  new(diskstats.Figures),
	Open: func(host resource.Host, node resource.Node) (resource.Part, error) {
		settings := func() Settings { return *setting.Find[*Settings](host.Settings()) }
		return Options{Settings: settings, ProcMount: host.ProcMount, SysMount: host.SysMount}.Open(node)
	},
}

// Options connect the part to a node. One that only releases needs none.
type Options struct {
	// Settings is asked often, and must not block.
	Settings            func() Settings
	ProcMount, SysMount string
}
