package sim

import (
	"fmt"

	"gleaner.dev/gleaner/pkg/units"
)

// Size is a kind of node.
type Size struct {
	Cores int
	// Memory is the limit of kubepods.
	Memory units.Bytes
	Pods   int
	// Stated is the growth that README.md says that services survive. StatedTmpfs is the same where BE
	// pods keep their memory in a tmpfs.
	Stated, StatedTmpfs units.Throughput
}

// Sizes are those that every promise is tried on.
var Sizes = []Size{
	{Cores: 2, Memory: 3 * units.GiB, Pods: 30, Stated: 2000 * mibPerSecond, StatedTmpfs: 30 * mibPerSecond},
	{Cores: 16, Memory: 16 * units.GiB, Pods: 150, Stated: 8000 * mibPerSecond, StatedTmpfs: 150 * mibPerSecond},
	{Cores: 16, Memory: 64 * units.GiB, Pods: 110, Stated: 8000 * mibPerSecond, StatedTmpfs: 400 * mibPerSecond},
	{Cores: 64, Memory: 512 * units.GiB, Pods: 250, Stated: 8000 * mibPerSecond, StatedTmpfs: 2000 * mibPerSecond},
	{Cores: 192, Memory: 1024 * units.GiB, Pods: 250, Stated: 8000 * mibPerSecond, StatedTmpfs: 4000 * mibPerSecond},
}

const mibPerSecond = units.MiBPerSecond

func (s Size) String() string { return fmt.Sprintf("%dGi", s.Memory/units.GiB) }

// Allocatable is the Node's.
func (s Size) Allocatable() units.Bytes { return s.Memory - evictionThreshold }

// CPU is all of the cores.
func (s Size) CPU() units.Millicores { return units.Millicores(s.Cores) * units.Core }

// FlatOut is the growth of a heap that every core faults in.
func (s Size) FlatOut() units.Throughput { return faultRate * units.Throughput(s.Cores) }
