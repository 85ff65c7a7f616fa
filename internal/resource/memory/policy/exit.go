package policy

import (
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

const (
	// assumedExitRate is what a victim is expected to free in a second, until its rate has been measured. A process
	// frees its memory on one CPU, so the rate does not grow with the node.
	assumedExitRate = 2 * units.GiB
	// assumptionWeight is how much measured time that expectation is worth.
	assumptionWeight = 50 * time.Millisecond
	// killDelay is how long a kill through a busy runtime may take to begin.
	killDelay = 500 * time.Millisecond
	// delayPerOtherKill is what each other kill adds to that. On two cores, containerd carried out about ten a second.
	delayPerOtherKill = 150 * time.Millisecond
)

// Exit follows a kill until the victim's processes have freed their memory.
type Exit struct {
	// Left is what they still hold.
	Left units.Bytes

	killedAt time.Time
	// allowedDelay is how long the kill may take to begin.
	allowedDelay time.Duration
	// peak is the most that they have held.
	peak units.Bytes
	// lastAtPeak is the last time at which they had not begun to free it.
	lastAtPeak time.Time
}

// NewExit starts to follow a kill. The kill queues at the runtime with the others that are under way, and is given time
// for that, since further kills would only lengthen the queue.
func (p Plan) NewExit(now time.Time, held units.Bytes) *Exit {
	return &Exit{
		Left:         held,
		killedAt:     now,
		allowedDelay: killDelay + time.Duration(p.otherKills)*delayPerOtherKill,
		peak:         held,
		lastAtPeak:   now,
	}
}

// countPendingKills counts the kills that have yet to take effect.
func countPendingKills(pods []Pod) (count int) {
	for _, pod := range pods {
		if pod.Exit != nil && !pod.Exit.hasBegun() {
			count++
		}
	}
	return count
}

// Advance takes in what the processes hold now, and returns what they have freed since the last call.
func (e *Exit) Advance(now time.Time, left units.Bytes) (freed units.Bytes) {
	freed = max(e.Left-left, 0)
	e.Left = left
	e.peak = max(e.peak, left)
	if !e.hasBegun() {
		e.lastAtPeak = now
	}
	return freed
}

func (e *Exit) freed() units.Bytes { return e.peak - e.Left }

// hasBegun reports whether the processes have freed more than a negligible amount, or half of a tiny one.
func (e *Exit) hasBegun() bool { return e.freed() >= min(Negligible, e.peak/2) }

// willFree returns what the victim can be counted on to free within the time that is left.
func (e *Exit) willFree(now time.Time, timeLeft time.Duration) units.Bytes {
	// A kill that has not begun is counted on for its allowed delay, or until it has taken as long as is left.
	overdue := !e.hasBegun() && now.Sub(e.killedAt) > max(e.allowedDelay, timeLeft)
	if overdue {
		return 0
	}
	// The rate is a mean of the measured one and the assumed one, each weighted by its time.
	freed := e.freed() + assumedExitRate.Times(assumptionWeight.Seconds())
	took := now.Sub(e.lastAtPeak) + assumptionWeight
	return min(e.Left, freed.Times(timeLeft.Seconds()/took.Seconds()))
}
