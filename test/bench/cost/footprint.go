package cost

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/rig"
)

// Millicores is a rate of CPU time, finer than [units.Millicores].
type Millicores float64

// MiB is an amount of memory.
type MiB float64

// Footprint is the cost of one agent. That of its children, and of the servers it calls, is left out.
type Footprint struct {
	Agent string `json:"agent"`
	// Turns has one turn for each round.
	Turns []Turn `json:"turns"`
}

// Turn is what an agent took in one span of time.
type Turn struct {
	Length time.Duration `json:"lengthNanoseconds"`
	CPU    time.Duration `json:"cpuNanoseconds"`
	// WakeUps counts how often one of its threads was put on a CPU.
	WakeUps int64 `json:"wakeUps"`
	// Resident is from the end of the turn. Anonymous is its part that no file backs.
	Resident  MiB `json:"residentMiB"`
	Anonymous MiB `json:"anonymousMiB"`
}

// Rate returns the CPU time over the turn's length.
func (t Turn) Rate() Millicores {
	return Millicores(float64(units.Core) * t.CPU.Seconds() / t.Length.Seconds())
}

// WakeUpRate returns the wake-ups a second.
func (t Turn) WakeUpRate() float64 { return float64(t.WakeUps) / t.Length.Seconds() }

func (t Turn) String() string {
	return fmt.Sprintf("%v of CPU time in %v, %.2f millicores, %.0f wake-ups a second, %.1f MiB",
		t.CPU.Round(time.Millisecond), t.Length.Round(time.Second), t.Rate(), t.WakeUpRate(), t.Resident)
}

// Mean returns the rate over all turns together, so that rare work counts.
func (f Footprint) Mean() Millicores {
	var all Turn
	for _, turn := range f.Turns {
		all.CPU += turn.CPU
		all.Length += turn.Length
	}
	return all.Rate()
}

// Largest returns the turn that ended with the most resident memory.
func (f Footprint) Largest() Turn {
	return slices.MaxFunc(f.Turns, func(a, b Turn) int { return cmp.Compare(a.Resident, b.Resident) })
}

// measure follows a process on the node while load runs, by the scheduler's counts for its threads.
func measure(r *rig.Rig, pid int, load func()) Turn {
	r.Helper()
	before := readThreads(r, pid)
	began := time.Now()
	load()
	turn := Turn{Length: time.Since(began)}
	for thread, after := range readThreads(r, pid) {
		turn.CPU += after.ran - before[thread].ran
		turn.WakeUps += after.timeslices - before[thread].timeslices
	}

	status, err := r.ReadFile(r.Ctx, fmt.Sprintf("/proc/%d/status", pid))
	r.Must(err)
	turn.Resident, err = parseMemory(string(status), "VmRSS")
	r.Must(err)
	turn.Anonymous, err = parseMemory(string(status), "RssAnon")
	r.Must(err)
	return turn
}

// schedstat is that file of a thread, such as "1234567 890 42".
type schedstat struct {
	ran, waited time.Duration
	timeslices  int64
}

func readThreads(r *rig.Rig, pid int) map[string]schedstat {
	r.Helper()
	paths, err := r.Glob(r.Ctx, fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	r.Must(err)
	threads := map[string]schedstat{}
	for _, path := range paths {
		text, err := r.ReadFile(r.Ctx, path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		r.Must(err)
		var stat schedstat
		_, err = fmt.Sscan(string(text), &stat.ran, &stat.waited, &stat.timeslices)
		r.Must(err)
		threads[path] = stat
	}
	r.Must(rig.Want(len(threads) > 0, "process %d has ended, or the kernel keeps no schedstat", pid))
	return threads
}

// CPUTime returns what the threads of a process on the node have used.
func CPUTime(r *rig.Rig, pid int) (sum time.Duration) {
	r.Helper()
	for _, thread := range readThreads(r, pid) {
		sum += thread.ran
	}
	return sum
}

// parseMemory finds a line of /proc/PID/status, such as "VmRSS:   30720 kB".
func parseMemory(status, key string) (MiB, error) {
	_, rest, _ := strings.Cut(status, "\n"+key+":")
	var kib MiB
	if _, err := fmt.Sscanf(rest, "%f kB", &kib); err != nil {
		return 0, fmt.Errorf("find %s in a process's status: %w", key, err)
	}
	return kib / 1024, nil
}
