package policy

import (
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

const (
	// exitRate is what a victim is expected to free in a second, until it has been measured. A process
	// frees its memory on one CPU.
	exitRate = 2 * units.GiB
	// exitWeight is how much measured time that expectation is worth.
	exitWeight = 50 * time.Millisecond
	// signalTime is how long a kill through a busy runtime may take to begin, and queueTime what each other kill adds
	// to that. On two cores, containerd carried out about ten a second.
	signalTime, queueTime = 500 * time.Millisecond, 150 * time.Millisecond
	// shortestExit is the least time that victims are given. More of them would not begin any sooner.
	shortestExit = 200 * time.Millisecond
)

// Exit follows a kill until the victim's processes have freed their memory.
type Exit struct {
	// Left is what they still hold.
	Left units.Bytes

	// killed is when it was, and patience how long it may take to begin.
	killed   time.Time
	patience time.Duration
	// most is what they held at their largest, and full the last time that they did.
	most units.Bytes
	full time.Time
}

// NewExit starts to follow a kill. It shares the runtime with the plan's others, and more of them would only
// lengthen that queue.
func (p Plan) NewExit(now time.Time, held units.Bytes) *Exit {
	patience := signalTime + time.Duration(p.queued)*queueTime
	return &Exit{Left: held, killed: now, patience: patience, most: held, full: now}
}

// countQueued counts the kills that have yet to take effect.
func countQueued(pods []Pod) (count int) {
	for _, pod := range pods {
		if pod.Exit != nil && !pod.Exit.begun() {
			count++
		}
	}
	return count
}

// Advance takes in what the processes hold now, and returns what they have freed since the last call.
func (e *Exit) Advance(now time.Time, left units.Bytes) (freed units.Bytes) {
	freed = max(e.Left-left, 0)
	e.Left = left
	e.most = max(e.most, left)
	if !e.begun() {
		e.full = now
	}
	return freed
}

func (e *Exit) begun() bool { return e.most-e.Left >= min(Negligible, e.most/2) }

// frees returns what the victim can be counted on for within some time.
func (e *Exit) frees(now time.Time, within time.Duration) units.Bytes {
	// One that has not begun is waited for until half of the time that there was is gone.
	if !e.begun() && now.Sub(e.killed) > max(e.patience, within) {
		return 0
	}
	freed := e.most - e.Left + exitRate.Times(exitWeight.Seconds())
	took := now.Sub(e.full) + exitWeight
	return min(e.Left, freed.Times(within.Seconds()/took.Seconds()))
}
