//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"
)

// A neighbour's use is read that often, and that many readings are kept.
const (
	neighbourInterval = 50 * time.Millisecond
	neighbourReadings = 25
)

// neighbour follows the CPU use of another cgroup. Without a file it uses none.
type neighbour struct {
	file string

	mu       sync.Mutex
	readings []usage // oldest first
}

type usage struct {
	at   time.Time
	used time.Duration
}

// start fails if the file cannot be read now. If it goes later, with its pod, the use is 0.
func (n *neighbour) start(ctx context.Context) error {
	if n.file == "" {
		return nil
	}
	if err := n.read(time.Now()); err != nil {
		return fmt.Errorf("read -usage: %w", err)
	}
	go every(ctx, neighbourInterval, func(now time.Time) { _ = n.read(now) })
	return nil
}

func (n *neighbour) read(now time.Time) error {
	var used time.Duration
	text, err := os.ReadFile(n.file)
	if err == nil {
		used, err = parseUsage(string(text))
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if err != nil {
		n.readings = nil
		return err
	}
	n.readings = append(n.readings[max(0, len(n.readings)-neighbourReadings):], usage{now, used})
	return nil
}

// cores returns the mean use over about the last span.
func (n *neighbour) cores(span time.Duration) float64 {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.readings) < 2 {
		return 0
	}
	first, last := n.readings[0], n.readings[len(n.readings)-1]
	for _, reading := range slices.Backward(n.readings) {
		if last.at.Sub(reading.at) > span-neighbourInterval/2 {
			first = reading
			break
		}
	}
	return max(0, float64(last.used-first.used)/float64(last.at.Sub(first.at)))
}
