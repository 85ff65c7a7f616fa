package load

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"k8s.io/utils/cpuset"

	"gleaner.dev/gleaner/pkg/units"
)

// IsolatedFile lists the CPUs that the isolcpus boot option took from the scheduler.
const IsolatedFile = "/sys/devices/system/cpu/isolated"

// Sensor compares each reading of /proc/stat with the one before.
type Sensor struct {
	proc     procfs.FS
	isolated cpuset.CPUSet
	before   map[int64]procfs.CPUStat
	taken    time.Time
}

// New returns a sensor that has taken its first reading at now.
func New(procMount, isolatedFile string, now time.Time) (*Sensor, error) {
	proc, err := procfs.NewFS(procMount)
	if err != nil {
		return nil, err
	}
	stat, err := proc.Stat()
	if err != nil {
		return nil, err
	}
	if len(stat.CPU) == 0 {
		return nil, fmt.Errorf("%s/stat lists no CPU", procMount)
	}
	s := &Sensor{proc: proc, before: stat.CPU, taken: now}
	if text, err := os.ReadFile(isolatedFile); err == nil { // Without the file, no CPU is isolated.
		if s.isolated, err = cpuset.Parse(strings.TrimSpace(string(text))); err != nil {
			return nil, fmt.Errorf("parse %s: %w", isolatedFile, err)
		}
	}
	return s, nil
}

// CPUs returns how many CPUs were online at the last good reading.
func (s *Sensor) CPUs() int { return len(s.before) }

// Sample returns the load since the last call, for each CPU that was online at both. It returns an
// error, never a guess, if the counters make no sense.
func (s *Sensor) Sample(now time.Time) ([]units.Load, error) {
	stat, err := s.proc.Stat()
	if err != nil {
		return nil, err
	}
	if len(stat.CPU) == 0 {
		return nil, errors.New("/proc/stat lists no CPU")
	}
	before, elapsed := s.before, now.Sub(s.taken)
	s.before, s.taken = stat.CPU, now

	loads := make([]units.Load, 0, len(stat.CPU))
	for id, after := range stat.CPU {
		first, online := before[id]
		if !online {
			continue
		}
		load, err := between(first, after, elapsed)
		if err != nil {
			return nil, fmt.Errorf("/proc/stat, cpu%d: %w", id, err)
		}
		load.ID, load.Isolated = int(id), s.isolated.Contains(int(id))
		loads = append(loads, load)
	}
	if len(loads) == 0 {
		return nil, errors.New("/proc/stat has no CPU in common with its last reading")
	}
	slices.SortFunc(loads, func(a, b units.Load) int { return a.ID - b.ID })
	return loads, nil
}

// between works in seconds. Guest time is left out because user and nice already hold it.
func between(a, b procfs.CPUStat, elapsed time.Duration) (units.Load, error) {
	const jitter = 0.025 // Counters move in hundredths, and may step back by one or two.
	busy := (b.User + b.Nice + b.System + b.IRQ + b.SoftIRQ) - (a.User + a.Nice + a.System + a.IRQ + a.SoftIRQ)
	// The kernel moves time between idle and iowait after the fact, so only their sum is steady.
	idle := (b.Idle + b.Iowait) - (a.Idle + a.Iowait)
	stolen := max(min(b.Steal-a.Steal, elapsed.Seconds()), 0)
	switch {
	case math.IsNaN(busy+idle+stolen) || math.IsInf(busy, 0):
		return units.Load{}, errors.New("the counters are not numbers")
	case busy < -jitter || idle < -jitter:
		return units.Load{}, errors.New("the counters ran backwards")
	case idle > 1.5*elapsed.Seconds()+jitter:
		return units.Load{}, errors.New("the counters jumped ahead")
	}
	busy, idle = max(busy, 0), max(idle, 0)
	total := busy + idle + stolen
	if total < 0.005 {
		return units.Load{}, errors.New("the counters did not move")
	}
	share := func(part float64) units.Millicores { return units.Millicores(part/total*float64(units.Core) + 1e-6) }
	return units.Load{Busy: share(busy), Stolen: share(stolen)}, nil
}
