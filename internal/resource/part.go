package resource

import (
	"context"
	"log/slog"
	"time"

	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/internal/inventory"
	"gleaner.dev/gleaner/internal/verdict"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/stats"
)

// Part holds BE pods back in one resource. The loop calls its methods, one at a time, and none may block.
type Part interface {
	// Start takes over what an earlier agent left, and the first readings. ctx ends before Stop.
	Start(ctx context.Context, tick Tick)
	// Sync answers a change to some pods, with the last decision. It does no work for other pods.
	Sync(pods []*inventory.Pod, now time.Time)
	// Tick observes, decides, applies and reports.
	Tick(tick Tick) stats.Report
	// Urgent is asked every second of a longer interval, and reports whether a tick cannot wait.
	Urgent(now time.Time) bool
	// Stop gives back what must not stay as it is while no agent runs.
	Stop(now time.Time)
	// Audit looks for pods that are held back though the ledger does not name them.
	Audit(now time.Time)
	// Release gives back all that it can. It says what is left, and whether calling it again can help.
	Release(now time.Time) (left []error, mayFinish bool)
	// Close ends the part's goroutines.
	Close()
}

// Tick is what the loop knows at one of its turns.
type Tick struct {
	Now time.Time
	// Cycle counts the ticks, from 0 at the start.
	Cycle int64
	// Elapsed is the time since the last tick, and Interval the intended one.
	Elapsed, Interval time.Duration
	// Step is the time between the loop's looks at the clock. It divides Interval.
	Step time.Duration
	// Suppress asks for every BE pod to be held at the resource's floor.
	Suppress bool
	// EndsStats is set on the ticks that end an interval of container stats.
	EndsStats bool
	// Verdict is what the services' SLOs call for. Every part gets the same one.
	Verdict verdict.Verdict
	// Thresholds are those that it went by, for a part that also judges a signal of its own.
	Thresholds verdict.Thresholds
}

// Passed reports whether a span has gone by since a moment, to the nearest step.
func (t Tick) Passed(span time.Duration, since time.Time) bool {
	return t.Now.Sub(since) >= span-t.Step/2
}

// Node is what all parts share. Only its Post may be used from another goroutine.
type Node struct {
	Cgroups *cgroups.Tree
	Pods    *inventory.Inventory
	Holder  *hold.Holder
	Log     *slog.Logger
	// Accounts is where each part charges what BE pods get. The loop closes them.
	Accounts *stats.Accounts
	// Announce has every part, the caller too, sync some pods that the caller has changed through the inventory.
	Announce func([]*inventory.Pod)
	// Post waits until the loop has taken a task. It returns false if the loop is closed first.
	Post func(Task) bool
}

// Task runs on the loop's goroutine.
type Task func(now time.Time)

// NewTimer returns a stopped timer that posts a task.
// One that is on its way when the timer is stopped or reset still runs.
func (n Node) NewTimer(task Task) *time.Timer {
	timer := time.AfterFunc(time.Hour, func() { n.Post(task) })
	timer.Stop()
	return timer
}
