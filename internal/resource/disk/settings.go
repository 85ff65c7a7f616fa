package disk

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"gleaner.dev/gleaner/internal/resource/disk/policy"
	"gleaner.dev/gleaner/internal/setting"
	"gleaner.dev/gleaner/pkg/units"
)

// Settings are the operator's choices.
type Settings struct {
	Protect bool
	// RemovableDisks extends the bound to the disks whose removal would then hang Linux 6.1.
	RemovableDisks bool
	// PatchedKernel vouches for a kernel that is not known to survive a disk's first limit.
	PatchedKernel bool
	// Maximum holds on Device, which is a disk's name or number, or without one on every disk.
	Maximum policy.Maximum
	Device  string
}

// DefaultSettings returns the settings of an agent without a config file.
func DefaultSettings() Settings { return *setting.Reset(new(Settings)) }

// Keys implements [setting.Group].
func (s *Settings) Keys() []setting.Key {
	return []setting.Key{
		setting.One("disk.protect", &s.Protect, true, setting.Bool,
			"Limits BE pods' use of a disk while that makes services or the node's daemons wait."),
		setting.Retired("disk.cachedWrites", "writes through the cache are always bounded"),
		setting.One("disk.removableDisks", &s.RemovableDisks, false, setting.Bool,
			"On Linux 6.1 with cgroup v2, also sets limits on disks other than the node's own. "+
				"That kernel hangs if a disk is removed while it has a limit."),
		setting.One("disk.patchedKernel", &s.PatchedKernel, false, setting.Bool,
			"Sets limits even on a kernel that is not known to survive a disk's first limit. "+
				"If the kernel does have that bug, the node can reboot."),
		setting.One("disk.device", &s.Device, "", deviceType,
			"The whole disk to which `disk.maxReadIOPS`, `disk.maxWriteIOPS` and the measurement `blkio` apply. "+
				"If it is empty, they apply to every disk."),
		setting.One("disk.maxReadIOPS", &s.Maximum.Read, 0, iopsType,
			"The reads a second that a disk can do. BE pods then get a limit that follows from this figure, "+
				"whether or not services wait. With `auto` there is no such limit."),
		setting.One("disk.maxWriteIOPS", &s.Maximum.Write, 0, iopsType,
			"The writes a second that a disk can do. It works as `disk.maxReadIOPS` does."),
		setting.Converts("blkio_controller", map[string]setting.Conversion{
			"block_dev":   {To: "disk.device"},
			"max_rd_iops": {To: "disk.maxReadIOPS"},
			"max_wr_iops": {To: "disk.maxWriteIOPS"},
			"disabled":    {To: "disk.protect", Negated: true},
		}),
	}
}

// Complete implements [setting.Completer].
func (s *Settings) Complete(file setting.File) error {
	if !s.Protect && s.Maximum != (policy.Maximum{}) {
		file.Warn("disk.maxReadIOPS and disk.maxWriteIOPS have no effect while disk.protect is off")
	}
	return nil
}

// devicePattern matches 8:0, sda, /dev/nvme0n1 and dm-0.
const devicePattern = `|(0|[1-9][0-9]{0,3}):(0|[1-9][0-9]{0,6})|(/dev/)?[a-z][a-z0-9_-]{0,31}`

var deviceName = regexp.MustCompile(`^(` + devicePattern + `)$`)

var deviceType = setting.Type[string]{
	Range: `a name such as nvme0n1, or a number such as "8:0"`, Schema: setting.Matching(devicePattern),
	Format: strconv.Quote,
	Parse: func(text string) (string, error) {
		if !deviceName.MatchString(text) {
			return "", fmt.Errorf("%q is neither the kernel's name of a disk, such as nvme0n1 or dm-0, "+
				`nor its number, such as "8:0"`, text)
		}
		return text, nil
	},
}

const leastIOPS, mostIOPS = 10, 100_000_000

// iopsType refuses a fraction, and so also 1.500 for fifteen hundred.
var iopsType = setting.Or(setting.Auto, setting.Type[units.IOPS]{
	Range: fmt.Sprintf("a whole number from %d to %d", leastIOPS, mostIOPS),
	Schema: setting.AnyOf(
		fmt.Sprintf(`{"type": "integer", "minimum": %d, "maximum": %d}`, leastIOPS, mostIOPS),
		setting.Matching(`[1-9][0-9]{1,7}|100000000`),
	),
	Format: func(n units.IOPS) string { return strconv.FormatInt(int64(n), 10) },
	Parse: func(text string) (units.IOPS, error) {
		n, err := strconv.ParseInt(strings.TrimSuffix(text, ".0"), 10, 64)
		if err != nil || n < leastIOPS || n > mostIOPS {
			return 0, fmt.Errorf("%q is neither auto nor a whole number of requests a second from %d to %d, "+
				"such as 3000", text, leastIOPS, mostIOPS)
		}
		return units.IOPS(n), nil
	},
})
