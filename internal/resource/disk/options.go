package disk

import "gleaner.dev/gleaner/internal/resource/disk/policy"

// Settings are the operator's choices.
type Settings struct {
	Protect bool
	// CachedWrites extends the bound to pods that write through the cache, where it can stall a journal for seconds.
	CachedWrites bool
	// RemovableDisks extends it to the disks whose removal would then hang Linux 6.1.
	RemovableDisks bool
	// PatchedKernel vouches for a kernel that is not known to survive a disk's first limit.
	PatchedKernel bool
	// Maximum holds on Device, which is a disk's name or number, or without one on every disk.
	Maximum policy.Maximum
	Device  string
}

// DefaultSettings returns the settings of an agent without a config file.
func DefaultSettings() Settings { return Settings{Protect: true} }

// Options connect the part to a node. One that only releases needs none.
type Options struct {
	// Settings is asked often, and must not block.
	Settings            func() Settings
	ProcMount, SysMount string
}
