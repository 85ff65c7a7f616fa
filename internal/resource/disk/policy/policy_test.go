package policy

import (
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/resource/disk/diskstats"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	mib   = units.MiBPerSecond
	usual = 100 * time.Microsecond
)

// disk is as quick as usual up to knee, and then slows in proportion to what one BE pod writes, in requests of 1 MiB.
type disk struct {
	t           *testing.T
	speed, knee units.Throughput
	// demand is the BE pod's, and change edits each observation.
	demand units.Throughput
	hp     units.DiskRates
	change func(*Observation)
	State
}

// newDisk has had a service to itself for a while.
func newDisk(t *testing.T) *disk {
	d := &disk{t: t, speed: 2000 * mib, knee: 40 * mib, change: func(*Observation) {}}
	d.hp.Write.Ops = 900
	d.run(5)
	d.demand = d.speed
	return d
}

func (d *disk) use() units.Throughput {
	return units.DiskRate{Bytes: d.demand}.Tighter(d.Bound).Bytes * min(d.demand, 1)
}

func (d *disk) run(seconds int) {
	for range seconds {
		use := d.use()
		seen := Observation{
			Elapsed: time.Second, Latency: max(usual, usual*time.Duration(use)/time.Duration(d.knee)), Moved: use, HP: d.hp,
			Pods: []units.DiskRate{{Bytes: use, Ops: units.IOPS(use / mib)}},
		}
		d.change(&seen)
		d.State = Decide(seen, d.State)
	}
}

// check makes the checks for a stall that are due between two observations.
func (d *disk) check(times int, wrote, idle bool) {
	for range times {
		if d.Watching() {
			d.State = CheckStall(wrote, idle, d.State)
		}
	}
}

func (d *disk) want(why string, least, most units.Throughput) {
	d.t.Helper()
	if d.Bound.Bytes < least || d.Bound.Bytes > most {
		d.t.Fatalf("%s: the bound is %v, not %v to %v: %+v", why, d.Bound, least, most, d.State)
	}
}

func TestTheBoundIsCutAtOnceAndGrowsToWhatTheDiskBears(t *testing.T) {
	for _, knee := range []units.Throughput{10 * mib, 40 * mib, 500 * mib} {
		d := newDisk(t)
		d.knee = knee
		d.run(1)
		d.want("after one look", Floor.Bytes, 2*knee)
		if d.Action != diskstats.Cut || d.Cause != diskstats.Waited || d.Bound.Ops > max(Floor.Ops, units.IOPS(2*knee/mib)) {
			t.Errorf("got %+v", d.State)
		}
		d.Bound = Floor
		d.run(1)
		d.want("one step", 5*mib, 5*mib)
		for second := range 600 {
			d.run(1)
			if second > 30 {
				d.want("at rest", knee, 2*knee)
			}
		}
	}
}

func TestWithoutAUsualLatencyItIsLearntAtTheFloor(t *testing.T) {
	d := newDisk(t)
	d.State = State{}
	d.run(1)
	d.want("nothing is known", Floor.Bytes, Floor.Bytes)
	d.change = func(o *Observation) { o.Latency = time.Second } // The queue drains.
	d.run(2)
	d.want("the queue is not usual", Floor.Bytes, Floor.Bytes)
	d.change = func(*Observation) {}
	d.run(30)
	d.want("later", d.knee, 2*d.knee)
}

func TestASpellOfOthersLoadDoesNotBecomeUsual(t *testing.T) {
	d := newDisk(t)
	d.demand, d.change = 0, func(o *Observation) { o.Latency = 500 * usual }
	d.run(3)
	if d.Usual > 2*usual || d.Bounded() {
		t.Errorf("got %+v", d.State)
	}
}

func TestThereIsNoBoundUnlessServicesWaitAndBEPodsLoad(t *testing.T) {
	for name, edit := range map[string]func(*disk){
		"no service":             func(d *disk) { d.hp = units.DiskRates{} },
		"a request now and then": func(d *disk) { d.hp.Write.Ops = 1 },
		"a disk that bears both": func(d *disk) { d.knee = d.speed },
		"only writes to cache":   func(d *disk) { d.change = func(o *Observation) { o.HasPressure = true } },
		"slow beside a trickle": func(d *disk) {
			d.demand, d.change = mib, func(o *Observation) { o.Latency = time.Second }
		},
		"an SLO beside a trickle": func(d *disk) {
			d.demand, d.change = mib, func(o *Observation) { o.Band = stats.Disabled }
		},
	} {
		d := newDisk(t)
		edit(d)
		for range 10 {
			d.run(1)
			d.want(name, 0, 0)
		}
	}
}

func TestTheBoundIsLifted(t *testing.T) {
	d := newDisk(t)
	d.run(10)
	d.hp.Write.Ops = 20 // Too few to wait under the bound, but not without it.
	for range 300 {
		d.run(1)
		d.want("a light service", Floor.Bytes, d.speed/4)
	}
	d.hp = units.DiskRates{}
	d.run(5)
	d.want("the service is quiet", 0, 0)

	d = newDisk(t)
	d.run(10)
	d.demand = 0
	d.run(20)
	d.want("BE work pauses", d.knee, 2*d.knee)
	d.run(10)
	d.want("BE work has ended", 0, 0)
}

func TestAnSLOMovesTheBoundOnADiskThatNoServiceUses(t *testing.T) {
	d := newDisk(t)
	d.hp = units.DiskRates{}
	at := func(band stats.Band, recovering bool, seconds int, least, most units.Throughput) {
		t.Helper()
		d.change = func(o *Observation) { o.Band, o.Recovering = band, recovering }
		d.run(seconds)
		d.want(string(band), least, most)
	}
	at(stats.Holding, true, 3, 0, 0)
	at(stats.Shrinking, true, 1, d.speed/2, d.speed/2)
	at(stats.Holding, true, 20, d.speed/2, d.speed/2)
	at(stats.AtMinimum, true, 3, Floor.Bytes, Floor.Bytes)
	at(stats.Growing, true, 60, d.speed/4, d.speed/4) // Half of what it had at the last miss.
	at(stats.Growing, false, 5, 0, 0)
}

func TestSuppressIsTheFloor(t *testing.T) {
	d := newDisk(t)
	d.hp, d.change = units.DiskRates{}, func(o *Observation) { o.Suppress = true }
	d.run(60)
	if d.Bound != Floor || d.Cause != diskstats.Suppressed {
		t.Errorf("got %+v", d.State)
	}
}

func TestABoundThatStallsServicesIsUndoneForLongerEachTime(t *testing.T) {
	d := newDisk(t)
	stall := func() {
		d.run(1)
		d.check(1, true, true)
		d.check(2, false, true)
		d.want("the services have stopped", 0, 0)
		d.run(1)
		d.want("during the test", 0, 0)
		d.check(1, true, false)
	}
	stall()
	d.want("it may have been a pause", Floor.Bytes, 2*d.knee)
	for _, ban := range []int{30, 60, 120} {
		stall()
		d.run(ban - 1)
		if d.Action != diskstats.Undone || d.Bounded() {
			t.Fatalf("within a ban of %d s: %+v", ban, d.State)
		}
	}
	d.run(70)
	stall()
	d.want("a bound has stood since", Floor.Bytes, 2*d.knee)
}

func TestSilenceIsNotAlwaysHarm(t *testing.T) {
	d := newDisk(t)
	d.run(1)
	d.check(50, false, false)
	d.want("the disk is still serving writes", Floor.Bytes, 2*d.knee)
	for range 3 {
		d.run(1)
		d.check(20, false, true)
		d.check(1, true, true)
		if d.Banned() > 0 || d.Bounded() {
			t.Fatalf("the service came back in its own time: %+v", d.State)
		}
	}
	d.hp = units.DiskRates{Read: units.DiskRate{Ops: 300}}
	d.run(2)
	if !d.Bounded() || d.Watching() {
		t.Errorf("a service that only reads: %+v", d.State)
	}
}

func TestPressureThatRisesUnderABoundUndoesIt(t *testing.T) {
	for under, undone := range map[units.Percent]bool{25: false, 90: true} {
		d := newDisk(t)
		d.change = func(o *Observation) {
			o.HasPressure, o.Pressure = true, 30
			if d.Bounded() {
				o.Pressure = under
			}
		}
		d.run(5)
		if d.Bounded() == undone || d.Banned() > 0 != undone {
			t.Errorf("at %v: %+v", under, d.State)
		}
	}
}

func TestABoundThatIsOlderThanTheFirstPressureIsJudgedToo(t *testing.T) {
	for name, c := range map[string]struct {
		without, under units.Percent
		ops            units.IOPS
		looksWithout   int
		undone         bool
	}{
		"a shared file":    {without: 4, under: 75, ops: 5, looksWithout: 1, undone: true},
		"another disk":     {without: 75, under: 75, ops: 5, looksWithout: 1},
		"its own requests": {without: 75, under: 75, ops: 6000},
	} {
		d := newDisk(t)
		d.hp, d.demand = units.DiskRates{Read: units.DiskRate{Ops: c.ops}}, d.knee
		d.change = func(o *Observation) { o.Suppress = true }
		d.run(1)
		looksWithout := 0
		d.change = func(o *Observation) {
			o.Suppress = true
			o.HasPressure, o.Pressure = true, c.under
			if d.Bounded() {
				return
			}
			o.Pressure = c.without
			if d.Banned() == 0 {
				looksWithout++
			}
		}
		d.run(10)
		if looksWithout != c.looksWithout || d.Bounded() == c.undone || d.Banned() > 0 != c.undone {
			t.Errorf("%s: after %d looks without the bound: %+v", name, looksWithout, d.State)
		}
	}
}

func TestAServiceThatHardlyGotThroughIsMissedAsSoon(t *testing.T) {
	d := newDisk(t)
	d.hp.Write.Ops, d.change = 6, func(o *Observation) { o.Latency = time.Second / 4 }
	d.run(1)
	d.check(3, false, true)
	d.want("it has stopped", 0, 0)
}
