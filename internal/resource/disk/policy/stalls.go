package policy

import (
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

// A bound can stall the services that it is meant to protect, in two ways.
//
// A file system's journal can need a request that waits behind a BE pod's bound. Every fsync then waits too, and no
// counter shows it: a service merely stops writing, as if it had nothing to do. Under a fixed limit on XFS, one
// stood still for 7.5 s in this way. So the bound is lifted when one stops, as a test. If that brings it back, the
// bound is put on again, since it may only have paused. If it then stops for twice as long, the bound was the cause.
//
// A service can also need a page that a BE pod has asked for first, as when both read one file. That shows in its
// io.pressure: a service waited 6% of the time with no limit, and 68% under a fixed one.
//
// In both cases the bound is undone, and banned for a while.

const (
	// CheckStallEvery is how often [Stall.Check] is due while [Stall.Watching].
	CheckStallEvery = 200 * time.Millisecond
	// A service has stopped when it would have made overdueWrites at its last rate, but has made none.
	overdueWrites = 25
	// That takes at least shortestSilence, and at most longestSilence.
	shortestSilence = 2 * CheckStallEvery
	longestSilence  = 3 * time.Second
	// A test lifts the bound for liftFor, beyond the time that BE pods' cache needs. The service then has resumeWithin
	// more to write again, since what the bound held back is now in its way.
	liftFor, resumeWithin = time.Second, 2 * time.Second
	// mostlyWaiting is the wait of a service that would write more if it could.
	mostlyWaiting units.Percent = 50
	// leastWait tells a service that waits for its writes from one that only writes to the cache.
	leastWait units.Percent = 0.1
	// steadyAfter is for how long a service must have written before a silence means anything. A test harms the other
	// services, so that time doubles with each test that finds nothing.
	steadyAfter = 3 * time.Second
)

const (
	// Pressure under a bound shows a stall if it is stallPressure above the pressure without the bound, and as far above
	// inDiskMargin times what the service's requests took in the disk, for stalledAfter.
	stallPressure units.Percent = 20

	inDiskMargin = 2
	stalledAfter = 1500 * time.Millisecond
)

const (
	// A ban doubles with each stall, from shortestBan to longestBan.
	shortestBan = 30 * time.Second
	longestBan  = 32 * time.Minute
	// Earlier stalls and pauses are forgotten once a bound has stood for so long.
	forgetAfter = time.Minute
)

// Served is what a service has done since the last observation.
type Served struct {
	Elapsed time.Duration
	// Bounded is set if BE pods were held back on a disk that it uses.
	Bounded bool
	// Congested is set if such a disk was so slow that this explains any wait.
	Congested bool
	Writes    units.IOPS
	// Wait is the share of the time for which it waited, and InDisk the same by the disks' mean latency.
	Wait, InDisk units.Percent
	// Writeback is how long its disks would take to write what BE pods have in the cache.
	Writeback time.Duration
}

// Stall finds out whether a bound stalls one service. The zero value knows nothing of it.
type Stall struct {
	bounded   bool
	writeback time.Duration
	// writeRate is the service's before any silence, and steadyFor how long it has written without a break.
	writeRate units.IOPS
	steadyFor time.Duration
	// vainTests counts those after which it stayed silent.
	vainTests int
	// silence is how long it has not written, counted from when its disks were quick.
	silence      time.Duration
	diskWasQuick bool
	// pause is how long the last silence was that a test ended, and calmFor how long a bound has stood since.
	pause, calmFor time.Duration
	// testLeft is what is left of a test.
	testLeft time.Duration

	// baseline is its wait without a bound, and pressedFor how long it has waited far more than that under one.
	baseline    units.Percent
	hasBaseline bool
	pressedFor  time.Duration
}

// Testing reports whether the bounds on the service's disks must be lifted for now.
func (s *Stall) Testing() bool { return s.testLeft > resumeWithin || s.pressedFor >= stalledAfter }

// Watching reports whether a bound could stall the service's writes, or may just have done so.
func (s *Stall) Watching() bool {
	steady := s.steadyFor+CheckStallEvery >= steadyAfter<<s.vainTests
	return s.bounded && steady || s.testLeft > 0
}

// Rest is for a service that will not be observed until it uses a disk again.
func (s *Stall) Rest() {
	*s = Stall{vainTests: s.vainTests, baseline: s.baseline, hasBaseline: s.hasBaseline}
}

// Observe reports whether the service's wait shows that a bound stalls it. If it has never been seen without a
// bound, that cannot be told, and a test comes first.
func (s *Stall) Observe(seen Served) (stalled bool) {
	// A silence that begins with a bound is suspect, however briefly the service has been seen to write.
	isBusy := s.steadyFor > 0 && s.untilOverdue() < longestSilence
	if seen.Bounded && !s.bounded && isBusy {
		s.steadyFor = max(s.steadyFor, steadyAfter)
	}
	s.bounded, s.writeback = seen.Bounded, seen.Writeback
	s.followWrites(seen)
	if !seen.Bounded {
		s.baseline, s.hasBaseline = seen.Wait, true
		s.pressedFor = 0
		return false
	}
	s.calmFor += seen.Elapsed
	if s.calmFor >= forgetAfter {
		s.pause = 0
	}
	s.pressedFor += seen.Elapsed
	if seen.Congested || seen.Wait <= max(s.baseline, inDiskMargin*seen.InDisk)+stallPressure {
		s.pressedFor = 0
	}
	stalled = s.hasBaseline && s.pressedFor >= stalledAfter
	if stalled {
		s.pressedFor = 0
	}
	return stalled
}

func (s *Stall) followWrites(seen Served) {
	switch mayBeStalled := s.Watching() && (s.testLeft > 0 || s.silence > 0 || seen.Writes == 0); {
	case mayBeStalled:
		// The rate from before stands.
	case seen.Writes == 0 || seen.Wait < leastWait:
		s.steadyFor, s.silence = 0, 0
	case seen.Wait >= mostlyWaiting:
		s.steadyFor += seen.Elapsed
		s.writeRate = max(seen.Writes, units.Requests(overdueWrites).Over(shortestSilence)+1)
	default:
		s.steadyFor += seen.Elapsed
		s.writeRate = seen.Writes
	}
}

// Check is told whether the service has written since the last check, and whether its disks have served writes
// quickly. It reports whether the bound has stalled the service.
func (s *Stall) Check(wrote, diskIsQuick bool) (stalled bool) {
	switch {
	case s.testLeft > 0:
		return s.goOnTesting(wrote)
	case wrote:
		s.silence = 0
		s.diskWasQuick = diskIsQuick
	case s.diskWasQuick && diskIsQuick:
		s.silence += CheckStallEvery
	default: // It may be waiting for the disk itself.
		s.diskWasQuick = diskIsQuick
	}
	if s.silence >= max(min(s.untilOverdue(), longestSilence), shortestSilence, 2*s.pause) {
		s.testLeft = s.writeback + liftFor + resumeWithin
	}
	return false
}

func (s *Stall) untilOverdue() time.Duration {
	return overdueWrites * time.Second / time.Duration(max(s.writeRate, 1))
}

func (s *Stall) goOnTesting(wrote bool) (stalled bool) {
	s.silence += CheckStallEvery
	s.testLeft -= CheckStallEvery
	switch {
	case wrote && s.pause > 0:
		stalled = true
	case wrote: // It may only have paused.
		s.pause, s.calmFor = s.silence, 0
	case s.testLeft > 0:
		return false
	default:
		const mostVainTests = 6
		s.vainTests = min(s.vainTests+1, mostVainTests)
		s.steadyFor = 0
	}
	s.testLeft, s.silence = 0, 0
	return stalled
}

// Ban keeps the bound off a disk on which it has stalled a service. The zero value is none.
type Ban struct {
	// Left is what is left of last.
	Left, last time.Duration
	boundedFor time.Duration
}

// Begin does nothing while there is a ban, and reports whether it has begun one.
func (b *Ban) Begin() bool {
	if b.Left > 0 {
		return false
	}
	b.last = min(max(2*b.last, shortestBan), longestBan)
	b.Left = b.last
	b.boundedFor = 0
	return true
}

// Advance lets time pass.
func (b *Ban) Advance(elapsed time.Duration, bounded bool) {
	b.Left = max(b.Left-elapsed, 0)
	if bounded {
		b.boundedFor += elapsed
	}
	if b.boundedFor >= forgetAfter {
		b.last = 0
	}
}
