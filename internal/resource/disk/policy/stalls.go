package policy

import (
	"time"

	"gleaner.dev/gleaner/internal/resource/disk/diskstats"
	"gleaner.dev/gleaner/pkg/units"
)

// A bound can stall the HP pods that it is meant to protect, in two ways.
//
// A file system's journal can need a request that waits behind a BE pod's bound. Every fsync then waits too, and no
// counter shows it: HP pods merely stop writing, as if they had nothing to do. Under a fixed limit on XFS, a service
// stood still for 7.5 s in this way. So the bound is lifted when they stop, as a test. If that brings them back, it is
// put on again, since they may only have paused. If it happens a second time, the bound was the cause.
//
// HP pods can also need a page that a BE pod has asked for first, as when both read one file. That shows in their
// io.pressure: a service waited 6% of the time with no limit, and 68% under a fixed one.
//
// In both cases the bound is undone, and banned for a while.

const (
	// CheckStallEvery is how often [CheckStall] is due while the state is [State.Watching].
	CheckStallEvery = 200 * time.Millisecond
	// HP pods have stopped when they would have made overdueWrites at their last rate, but have made none.
	overdueWrites = 25
	// That takes at least shortestSilence, and at most longestSilence.
	shortestSilence = 2 * CheckStallEvery
	longestSilence  = 3 * time.Second
	// resumeWithin is the time for HP pods to write again, once the disk has served what the bound held back.
	resumeWithin = time.Second
	// alwaysWaiting is the wait of HP pods that would write more if they could.
	alwaysWaiting units.Percent = 100
)

const (
	// Pressure under a bound shows a stall if it is stallPressure above the pressure without the bound, and as far above
	// ownWaitMargin times what the HP pods' own requests took.
	stallPressure units.Percent = 20

	ownWaitMargin = 2
)

const (
	// A ban doubles with each stall, from shortestBan to longestBan.
	shortestBan = 30 * time.Second
	longestBan  = 32 * time.Minute
	// Earlier stalls are forgotten once a bound has stood for so long.
	forgetAfter = time.Minute
)

// stallDetector finds out whether the bound stalls HP pods.
type stallDetector struct {
	// writeRate is that of HP pods before any silence.
	writeRate units.IOPS
	// silence is how long they have not written, counted from when the disk had no write to serve.
	silence time.Duration
	// diskWasIdle is set if the disk has had no write to serve since they last wrote.
	diskWasIdle bool

	// testLeft is what is left of a test, in which the bound is lifted to see whether HP pods resume their writes.
	testLeft time.Duration
	// testedBound is the bound that was lifted.
	testedBound units.DiskRate
	// resumedOnce is set if they have resumed in an earlier test.
	resumedOnce bool
	// writeback is how long the disk would take to write what BE pods have in the cache, at peakThroughput.
	writeback      time.Duration
	peakThroughput units.Throughput

	// baseline is the HP pods' pressure just before the bound. It means nothing without hasBaseline.
	baseline    units.Percent
	hasBaseline bool

	// banLeft is what is left of lastBan.
	banLeft, lastBan time.Duration
	// boundedFor is how long a bound has stood since the last sign of a stall.
	boundedFor time.Duration
}

// Watching reports whether the bound could stall HP pods, or may just have done so.
func (s State) Watching() bool {
	couldStall := s.Bounded() && s.stalls.writeRate > 0
	return couldStall || s.stalls.testing()
}

// Banned returns for how long there will be no bound, because one stalled HP pods.
func (s State) Banned() time.Duration { return s.stalls.banLeft }

// CheckStall returns the state after a check between two observations. It is told whether HP pods have written since
// the last check, and whether the disk has no write to serve now.
func CheckStall(wrote, idle bool, s State) State {
	d := &s.stalls
	switch {
	case !d.testing():
		d.trackSilence(wrote, idle)
		if d.silence >= d.allowedSilence() {
			d.beginTest(s.Bound)
			s.Bound = units.DiskRate{}
			s.Action = diskstats.None
		}
	case !wrote:
		d.testLeft -= CheckStallEvery
	case d.resumedOnce:
		d.ban()
		s.lift()
	default: // They may only have paused.
		d.testLeft = 0
		d.resumedOnce = true
		d.boundedFor = 0
		s.setCutBound(d.testedBound)
	}
	return s
}

func (d *stallDetector) testing() bool { return d.testLeft > 0 }

func (d *stallDetector) trackSilence(wrote, idle bool) {
	switch {
	case wrote:
		d.silence = 0
		d.diskWasIdle = idle
	case d.diskWasIdle:
		d.silence += CheckStallEvery
	default: // They may be waiting for the disk itself.
		d.diskWasIdle = idle
	}
}

// allowedSilence returns how long HP pods may go without a write before they count as stopped.
func (d *stallDetector) allowedSilence() time.Duration {
	untilOverdue := overdueWrites * time.Second / time.Duration(max(d.writeRate, 1))
	return min(max(untilOverdue, shortestSilence), longestSilence)
}

func (d *stallDetector) forgetSilence() {
	d.silence = 0
	d.diskWasIdle = false
}

func (d *stallDetector) beginTest(bound units.DiskRate) {
	d.testLeft = resumeWithin + d.writeback
	d.testedBound = bound
	d.forgetSilence()
}

func (d *stallDetector) ban() {
	d.lastBan = min(max(2*d.lastBan, shortestBan), longestBan)
	d.banLeft = d.lastBan
	d.testLeft = 0
	d.boundedFor = 0
}

// observe takes in an observation, and bans the bound if the HP pods' pressure shows a stall. If the bound is older
// than their first reading of pressure, that cannot be told. It then asks for one observation without the bound.
func (d *stallDetector) observe(seen Observation, bounded, diskIsSlow bool) (needsBaseline bool) {
	d.banLeft = max(d.banLeft-seen.Elapsed, 0)
	d.trackWriteback(seen)
	d.trackWriteRate(seen, bounded)
	if !bounded {
		d.baseline = seen.Pressure
		d.hasBaseline = seen.HasPressure
		d.forgetSilence()
		return false
	}

	d.boundedFor += seen.Elapsed
	if d.boundedFor >= forgetAfter {
		d.lastBan = 0
		d.resumedOnce = false
	}

	// HP pods that are under pressure while the disk is quick may be waiting for something behind the bound.
	explained := max(d.baseline, ownWaitMargin*seen.Wait())
	stalled := !diskIsSlow && seen.HasPressure && seen.Pressure > explained+stallPressure
	if stalled && d.hasBaseline {
		d.ban()
	}
	return stalled && !d.hasBaseline
}

func (d *stallDetector) trackWriteback(seen Observation) {
	d.peakThroughput = max(d.peakThroughput, seen.Moved, 1)
	seconds := min(float64(seen.Unwritten)/float64(d.peakThroughput), writtenWithin.Seconds())
	d.writeback = time.Duration(seconds * float64(time.Second))
}

func (d *stallDetector) trackWriteRate(seen Observation, bounded bool) {
	rate := seen.HP.Write.Ops
	mayBeStalled := d.testing() || d.silence > 0 || bounded && rate == 0
	switch {
	case mayBeStalled:
		// The rate from before stands.
	case seen.waitAt(time.Second) == 0:
		// Nobody waits for what the kernel writes back, and that comes in bursts, so a silence would mean nothing.
		d.writeRate = 0
	case rate > 0 && seen.Wait() >= alwaysWaiting:
		// They make no pause of their own, so they get a rate that is well above the one for the shortest silence.
		neverPausing := units.Requests(2 * overdueWrites).Over(shortestSilence)
		d.writeRate = max(rate, neverPausing)
	default:
		d.writeRate = rate
	}
}
