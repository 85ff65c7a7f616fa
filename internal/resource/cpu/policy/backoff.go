package policy

import (
	"time"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	// After a miss, the ceiling waits below this share of the use that caused it.
	safeShare units.Percent = 80
	// That wait doubles with each miss that follows a step up.
	shortestWait = 5 * time.Second
	longestWait  = 10 * time.Minute
	// forgetWaitAfter is how long without a miss makes the next wait the shortest again.
	forgetWaitAfter = 2 * longestWait
)

// backoff keeps BE work away from the load at which a service last missed its target. Without it, a service
// whose latency is flat up to some load would be run into that load again and again.
type backoff struct {
	// missing is set during a miss, and sinceMiss is the time since one last took something from BE work.
	missing   bool
	sinceMiss time.Duration
	// Until sinceMiss reaches wait, the ceiling and other work together stay below safeLoad.
	wait     time.Duration
	safeLoad units.Millicores
	// Until sinceMiss reaches disabledFor, work that is disabled stays so.
	disabledFor time.Duration
}

func (b *backoff) limitsGrowth() bool  { return b.sinceMiss < b.wait }
func (b *backoff) keepsDisabled() bool { return b.sinceMiss < b.disabledFor }

// note takes in a verdict. use is what BE work used meanwhile, and the last two say what its ceiling was doing.
func (b *backoff) note(seen Observation, use units.Millicores, justSteppedUp, atMinimum bool) {
	if b.sinceMiss > forgetWaitAfter {
		b.wait = 0
	}
	if seen.Verdict.Missed && !b.missing {
		b.start(seen.Others+safeShare.Of(use), justSteppedUp, atMinimum)
	}
	b.missing = seen.Verdict.Missed

	takesSomething := seen.Verdict.Band == stats.Disabled || b.missing && !atMinimum
	if takesSomething {
		b.sinceMiss = 0
	}
}

// start sets the waits for a miss that has just begun. One that no step caused leaves a running wait as it is.
func (b *backoff) start(safeLoad units.Millicores, justSteppedUp, atMinimum bool) {
	b.disabledFor = shortestWait
	switch {
	case justSteppedUp:
		b.safeLoad = safeLoad
		b.wait = min(max(2*b.wait, shortestWait), longestWait)
		if atMinimum { // The step was from disabled to the minimums, so even those do harm.
			b.disabledFor = b.wait
		}
	case !b.limitsGrowth():
		b.safeLoad = safeLoad
		b.wait = shortestWait
	}
}
