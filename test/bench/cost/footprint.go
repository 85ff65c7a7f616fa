package cost

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/rig"
)

// timedTicks is one round of Gleaner's container stats, so that the tick which takes them is timed too.
const timedTicks = 10

// Millicores is a rate of CPU time, finer than [units.Millicores].
type Millicores float64

// MiB is an amount of memory.
type MiB float64

// Windows are consecutive spans of time. A length of ten seconds, or a multiple, holds the same
// periodic work in each.
type Windows struct {
	Count  int
	Length time.Duration
}

// Footprint is the cost of one process. That of its children, and of the servers it calls, is left out.
type Footprint struct {
	Agent string `json:"agent"`
	// CPU is over the windows, and MeanCPU over their whole time, rare work included.
	CPU     Range      `json:"cpu"`
	MeanCPU Millicores `json:"meanMillicores"`
	// Resident is the most at the end of any window. Anonymous is its part that no file backs.
	Resident  MiB `json:"residentMiB"`
	Anonymous MiB `json:"anonymousMiB"`
	// Tick is Gleaner's own timing of its ticks, and nil for another agent.
	Tick *Latency `json:"tick,omitempty"`
}

// Range sums up the windows.
type Range struct {
	Median Millicores `json:"medianMillicores"`
	Min    Millicores `json:"minMillicores"`
	Max    Millicores `json:"maxMillicores"`
}

// MeasureGleaner waits until a deployed agent has admitted every BE container, times its ticks, and
// then measures it while nothing scrapes it.
func MeasureGleaner(r *rig.Rig, agent *rig.Agent, windows Windows) Footprint {
	r.Helper()
	r.Eventually("every BE container is admitted", func() error {
		time.Sleep(time.Second)
		return rig.Want(!slices.ContainsFunc(agent.Status().Pods, unadmitted), "some are not")
	})
	var ticks []time.Duration
	for range timedTicks {
		time.Sleep(time.Second)
		ticks = append(ticks, time.Duration(agent.Metrics().Of("tick_duration_seconds")*float64(time.Second)))
	}
	procs, err := r.ReadFile(r.Ctx, agent.Pod.State().Containers["gleaner"].Dir+"/cgroup.procs")
	r.Must(err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(procs)))
	r.Must(err)
	footprint := Measure(r, "Gleaner", pid, windows)
	footprint.Tick = new(latencyOf(ticks))
	return footprint
}

func unadmitted(p stats.Pod) bool {
	return len(p.Containers) == 0 || slices.ContainsFunc(p.Containers, func(c stats.Container) bool { return c.Quota == 0 })
}

// Measure follows a process on the node, by the scheduler's count of its threads' nanoseconds.
func Measure(r *rig.Rig, name string, pid int, windows Windows) Footprint {
	r.Helper()
	if windows.Count < 1 || windows.Length <= 0 {
		r.Fatalf("cannot measure over %d windows of %v", windows.Count, windows.Length)
	}
	f := Footprint{Agent: name}
	var rates []Millicores
	before, began := threadTimes(r, pid), time.Now()
	for range windows.Count {
		time.Sleep(time.Until(began.Add(windows.Length)))
		after, ended := threadTimes(r, pid), time.Now()
		var used time.Duration
		for thread, total := range after {
			used += total - before[thread]
		}
		rate := Millicores(float64(units.Core) * used.Seconds() / ended.Sub(began).Seconds())
		rates, f.MeanCPU = append(rates, rate), f.MeanCPU+rate/Millicores(windows.Count)
		before, began = after, ended

		status, err := r.ReadFile(r.Ctx, fmt.Sprintf("/proc/%d/status", pid))
		r.Must(err)
		resident, residentErr := parseMemory(string(status), "VmRSS")
		anonymous, anonymousErr := parseMemory(string(status), "RssAnon")
		r.Must(errors.Join(residentErr, anonymousErr))
		if resident > f.Resident {
			f.Resident, f.Anonymous = resident, anonymous
		}
	}
	slices.Sort(rates)
	f.CPU = Range{Median: percentile(rates, 50), Min: rates[0], Max: rates[len(rates)-1]}
	return f
}

// threadTimes reads each thread's schedstat, such as "1234567 890 42", which starts with its CPU time.
func threadTimes(r *rig.Rig, pid int) map[string]time.Duration {
	r.Helper()
	paths, err := r.Glob(r.Ctx, fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	r.Must(err)
	times := map[string]time.Duration{}
	for _, path := range paths {
		text, err := r.ReadFile(r.Ctx, path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		r.Must(err)
		var used time.Duration
		_, err = fmt.Sscan(string(text), &used)
		r.Must(err)
		times[path] = used
	}
	r.Must(rig.Want(len(times) > 0, "process %d has ended, or the kernel keeps no schedstat", pid))
	return times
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
