//go:build linux

package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"gleaner.dev/gleaner/test/workload/report"
)

// readCounters reads the CPU counters now and at every report.Interval, until stop is called.
func readCounters(start time.Time, usageFiles []string) (stop func() ([]report.Reading, error)) {
	var readings []report.Reading
	var failure error
	stopped, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		ticker := time.NewTicker(report.Interval)
		defer ticker.Stop()
		for last := false; ; {
			var reading report.Reading
			reading, failure = takeReading(start, usageFiles)
			if failure != nil {
				return
			}
			readings = append(readings, reading)
			if last {
				return
			}
			select {
			case <-ticker.C:
			case <-stopped:
				last = true
			}
		}
	}()
	return func() ([]report.Reading, error) {
		close(stopped)
		<-done
		return readings, failure
	}
}

func takeReading(start time.Time, usageFiles []string) (report.Reading, error) {
	reading := report.Reading{At: time.Since(start)}
	stat, err := os.ReadFile("/proc/stat")
	if err != nil {
		return reading, err
	}
	var user, nice, system, idle, iowait, irq, softIRQ time.Duration
	const format = "cpu %d %d %d %d %d %d %d"
	if _, err := fmt.Sscanf(string(stat), format, &user, &nice, &system, &idle, &iowait, &irq, &softIRQ); err != nil {
		return reading, fmt.Errorf("parse /proc/stat: %w", err)
	}
	const hundredth = 10_000_000
	reading.Busy, reading.Idle = (user+nice+system+irq+softIRQ)*hundredth, (idle+iowait)*hundredth
	for _, path := range usageFiles {
		text, err := os.ReadFile(path)
		if err != nil {
			return reading, err
		}
		used, err := parseUsage(string(text))
		if err != nil {
			return reading, fmt.Errorf("parse %s: %w", path, err)
		}
		reading.Used = append(reading.Used, used)
	}
	return reading, nil
}

// parseUsage takes nanoseconds, as in cpuacct.usage, or a first line such as "usage_usec 1234".
func parseUsage(text string) (time.Duration, error) {
	line, _, _ := strings.Cut(text, "\n")
	number, inMicroseconds := strings.CutPrefix(line, "usage_usec ")
	n, err := strconv.ParseInt(number, 10, 64)
	if inMicroseconds {
		return time.Duration(n) * time.Microsecond, err
	}
	return time.Duration(n), err
}
