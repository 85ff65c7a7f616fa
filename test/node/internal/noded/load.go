//go:build linux

package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	procStat = "/proc/stat"
	// jiffy is the unit of /proc/stat.
	jiffy = 10 * time.Millisecond
	// loadEvery is short beside the agent's tick of a second.
	loadEvery = 2 * jiffy
)

// showOwnLoad covers /proc/stat with a file in which only the node's own work is load, and keeps that file up to date.
func showOwnLoad(path string) error {
	host, err := os.ReadFile(procStat)
	if err != nil {
		return err
	}
	// cAdvisor reads the time of the boot there.
	_, rest, _ := strings.Cut(string(host), "\nctxt ")
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	var load ownLoad
	update := func() error {
		used, err := cpuUsed()
		if err != nil {
			return err
		}
		load.advance(time.Now(), used)
		// The counters only grow, so the text covers the one before, and a reader never finds the file empty.
		_, err = file.WriteAt([]byte(load.lines()+"ctxt "+rest), 0)
		return err
	}
	if err := update(); err != nil {
		return err
	}
	if err := syscall.Mount(path, procStat, "", syscall.MS_BIND, ""); err != nil {
		return fmt.Errorf("cover %s: %w", procStat, err)
	}
	for range time.Tick(loadEvery) {
		if err := update(); err != nil {
			return err
		}
	}
	return nil
}

// ownLoad spreads the node's CPU time evenly over the CPUs.
type ownLoad struct {
	began time.Time
	// before is what the node had used by then.
	before time.Duration
	// busy and idle are those of each CPU.
	busy, idle time.Duration
}

func (l *ownLoad) advance(now time.Time, used time.Duration) {
	if l.began.IsZero() {
		l.began = now
		l.before = used
	}
	l.busy = (used - l.before) / time.Duration(runtime.NumCPU())
	l.idle = max(l.idle, now.Sub(l.began)-l.busy)
}

func (l *ownLoad) lines() string {
	line := func(name string, cpus int) string {
		busy := cpus * int(l.busy/jiffy)
		idle := cpus * int(l.idle/jiffy)
		return fmt.Sprintf("%s %d 0 0 %d 0 0 0 0 0 0\n", name, busy, idle)
	}
	var text strings.Builder
	text.WriteString(line("cpu ", runtime.NumCPU()))
	for id := range runtime.NumCPU() {
		text.WriteString(line("cpu"+strconv.Itoa(id), 1))
	}
	return text.String()
}

// cpuUsed reads the CPU time of the node's root cgroup.
func cpuUsed() (time.Duration, error) {
	if nanoseconds, err := os.ReadFile(cgroupRoot + "/cpuacct/cpuacct.usage"); err == nil {
		return time.ParseDuration(strings.TrimSpace(string(nanoseconds)) + "ns")
	}
	stat, err := os.ReadFile(cgroupRoot + "/cpu.stat")
	if err != nil {
		return 0, err
	}
	microseconds, _, _ := strings.Cut(strings.TrimPrefix(string(stat), "usage_usec "), "\n")
	return time.ParseDuration(microseconds + "us")
}
