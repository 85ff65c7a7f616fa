package bench

import (
	"math"
	"strconv"
	"time"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/rig"
)

// searchSteps halve the range of a limit's logarithm.
const searchSteps = 4

// searchByHand returns the most work that a writer does under a fixed limit that meets the target, or 0.
func (s diskStage) searchByHand(writer *rig.Pod, plain DiskTurn) (best WorkRate) {
	meets := func(p99 time.Duration) bool { return p99 <= diskBound*plain.Alone.P99 }
	if meets(plain.Beside.P99) {
		return plain.Work
	}
	low, high, set := s.lever(writer, plain)
	for range searchSteps {
		middle := math.Sqrt(low * high)
		set(middle)
		const settles = 1500 * time.Millisecond
		span := s.kind.judgedFor() * 2 / 5
		traces := s.ask(settles + span)
		time.Sleep(settles)
		work := s.work(span)
		p99 := (<-traces).Between(settles, settles+span).P99
		s.Logf("by hand, at %.3g: a p99 of %v, and %.0f of work", middle, p99, work)
		if meets(p99) {
			low, best = middle, max(best, work)
		} else {
			high = middle
		}
	}
	return best
}

// lever returns the range of the limit that an operator would try, and how to set it. A pod that writes through the
// cache gets a small cache too. On cgroup v1 only its CPU can slow it.
func (s diskStage) lever(writer *rig.Pod, plain DiskTurn) (low, high float64, set func(float64)) {
	if s.kind != directWriter {
		// That is room for the program's heap, and little more.
		bound := map[DiskWriter]units.Bytes{cachedWriter: 64 * units.MiB, buildWriter: 384 * units.MiB}[s.kind]
		s.signal(writer, "STOP")
		s.Sh(`sync -f "$1"; echo $3 >"$2"`,
			s.disk.Dir, s.MemoryFile(writer.Dir, s.BoundFile()), strconv.FormatInt(int64(bound), 10))
		s.signal(writer, "CONT")
	}
	if s.kind != directWriter && !s.V2 {
		dir := writer.State().Main().Dir
		const period = 250_000 // In the usual one, the kernel takes no quota below 10m.
		s.Sh(`echo $2 >"$1"/cpu.cfs_period_us`, dir, strconv.Itoa(period))
		return 4, 200, func(millicores float64) {
			s.Must(s.SetQuota(dir, units.Millicores(millicores).Per(period).Quota))
		}
	}
	high = 125 // That is the speed of the guest's volumes.
	if s.kind != buildWriter {
		high = float64(plain.Work)
	}
	return 4, high, func(mib float64) {
		s.disk.SetWriteLimit(writer, units.Throughput(mib*float64(units.MiBPerSecond)))
	}
}
