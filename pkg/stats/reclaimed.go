package stats

import (
	"sync"
	"time"

	"gleaner.dev/gleaner/pkg/cpu"
)

// observing is the mode in which the agent holds no pod, and so reclaims nothing.
const observing = "observe"

// reclaimed adds up the CPU time that BE pods use outside observe mode.
type reclaimed struct {
	mu       sync.Mutex
	lastTick time.Time
	seconds  float64
}

func (c *reclaimed) add(r *Record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.Load != nil && r.Mode != observing && !c.lastTick.IsZero() {
		c.seconds += ratio(r.Load.BE) * float64(r.Size) / float64(cpu.Core) * r.Time.Sub(c.lastTick).Seconds()
	}
	c.lastTick = r.Time
}

func (c *reclaimed) total() float64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.seconds
}
