package load

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/utils/cpuset"

	"gleaner.dev/gleaner/internal/kernelfile"
	"gleaner.dev/gleaner/pkg/units"
)

// IsolatedFile lists the CPUs that the isolcpus boot option took from the scheduler.
const IsolatedFile = "/sys/devices/system/cpu/isolated"

// The kernel counts in hundredths of a second. A counter may step back by one or two, which jitter allows for.
const (
	countsPerSecond = 100
	jitter          = 0.025
	// An idle time of more than mostIdle times the time that has passed is a jump of the counter.
	mostIdle = 1.5
	// rounding keeps a share such as 0.29 from becoming 289 millicores.
	rounding = 1e-6
)

// Sensor compares each reading of /proc/stat with the one before. It parses only the lines for CPUs, since those
// for interrupts are most of the file.
type Sensor struct {
	stat     kernelfile.File
	isolated cpuset.CPUSet
	before   []times
	taken    time.Time
}

// times is how a CPU has spent its time, in seconds.
type times struct {
	id                 int
	busy, idle, stolen float64
}

// New returns a sensor that has taken its first reading at now.
func New(procMount, isolatedFile string, now time.Time) (*Sensor, error) {
	text, _ := os.ReadFile(isolatedFile) // Without the file, no CPU is isolated.
	isolated, err := cpuset.Parse(strings.TrimSpace(string(text)))
	if err != nil {
		return nil, fmt.Errorf("parse %s: %w", isolatedFile, err)
	}
	s := &Sensor{stat: kernelfile.File{Path: filepath.Join(procMount, "stat")}, isolated: isolated, taken: now}
	defer s.stat.Close() // A sensor that is never sampled keeps no file open.
	s.before, err = s.read()
	if err != nil {
		return nil, err
	}
	return s, nil
}

// CPUs returns how many CPUs were online at the last good reading.
func (s *Sensor) CPUs() int { return len(s.before) }

// Sample returns the load since the last call, for each CPU that was online at both. It returns an
// error, never a guess, if the counters make no sense.
func (s *Sensor) Sample(now time.Time) ([]units.Load, error) {
	cpus, err := s.read()
	if err != nil {
		return nil, err
	}
	before, elapsed := s.before, now.Sub(s.taken)
	s.before, s.taken = cpus, now

	loads := make([]units.Load, 0, len(cpus))
	for _, after := range cpus {
		i, wasOnline := slices.BinarySearchFunc(before, after, byID)
		if !wasOnline {
			continue
		}
		load, err := between(before[i], after, elapsed)
		if err != nil {
			return nil, fmt.Errorf("/proc/stat, cpu%d: %w", after.id, err)
		}
		load.ID = after.id
		load.Isolated = s.isolated.Contains(after.id)
		loads = append(loads, load)
	}
	if len(loads) == 0 {
		return nil, errors.New("/proc/stat has no CPU in common with its last reading")
	}
	return loads, nil
}

func byID(a, b times) int { return a.id - b.id }

// read returns the CPUs in the order of their ids, as the kernel lists them.
func (s *Sensor) read() ([]times, error) {
	text, err := s.stat.Read()
	if err != nil {
		return nil, err
	}
	cpus := make([]times, 0, len(s.before))
	for line := range bytes.Lines(text) {
		rest, isCPU := bytes.CutPrefix(line, []byte("cpu"))
		if !isCPU || bytes.HasPrefix(rest, []byte(" ")) { // The latter is the sum of them all.
			continue
		}
		cpu, err := parseTimes(rest)
		if err != nil {
			return nil, fmt.Errorf("parse %q in %s: %w", line, s.stat.Path, err)
		}
		cpus = append(cpus, cpu)
	}
	if len(cpus) == 0 {
		return nil, fmt.Errorf("%s lists no CPU", s.stat.Path)
	}
	return cpus, nil
}

// parseTimes leaves out guest time, because user and nice already hold it.
func parseTimes(line []byte) (times, error) {
	const id, user, nice, system, idle, iowait, irq, softIRQ, steal = 0, 1, 2, 3, 4, 5, 6, 7, 8
	var counts [steal + 1]float64
	column := 0
	for word := range bytes.FieldsSeq(line) {
		if column == len(counts) {
			break
		}
		count, err := strconv.ParseUint(string(word), 10, 64)
		if err != nil {
			return times{}, errors.New("the counters are not numbers")
		}
		counts[column] = float64(count)
		column++
	}
	return times{
		id:   int(counts[id]),
		busy: (counts[user] + counts[nice] + counts[system] + counts[irq] + counts[softIRQ]) / countsPerSecond,
		// The kernel moves time between idle and iowait after the fact, so only their sum is steady.
		idle:   (counts[idle] + counts[iowait]) / countsPerSecond,
		stolen: counts[steal] / countsPerSecond,
	}, nil
}

func between(a, b times, elapsed time.Duration) (units.Load, error) {
	busy, idle := b.busy-a.busy, b.idle-a.idle
	switch {
	case busy < -jitter || idle < -jitter:
		return units.Load{}, errors.New("the counters ran backwards")
	case idle > mostIdle*elapsed.Seconds()+jitter:
		return units.Load{}, errors.New("the counters jumped ahead")
	}
	busy, idle = max(busy, 0), max(idle, 0)
	stolen := max(min(b.stolen-a.stolen, elapsed.Seconds()), 0)
	total := busy + idle + stolen
	if total < 0.5/countsPerSecond {
		return units.Load{}, errors.New("the counters did not move")
	}
	share := func(part float64) units.Millicores {
		return units.Millicores(part/total*float64(units.Core) + rounding)
	}
	return units.Load{Busy: share(busy), Stolen: share(stolen)}, nil
}
