package rig

import (
	"gleaner.dev/gleaner/internal/resource/disk/diskstats"
	"gleaner.dev/gleaner/internal/resource/memory/memstats"
	"gleaner.dev/gleaner/pkg/stats"
)

// Status is an agent's last tick, with the figures of its parts. Those of a part that is off are nil.
type Status struct {
	stats.Record
	Memory *memstats.Figures  `json:"memory"`
	Disk   *diskstats.Figures `json:"disk"`
}
