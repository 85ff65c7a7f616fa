package pids

import (
	"fmt"
	"testing"

	"gleaner.dev/gleaner/pkg/units"
)

// The PIDs of a test's own limit, of an old pid_max, and of threads-max at 16 GiB and at 1 TiB.
var capacities = []units.PIDs{1000, 32_768, 128_000, 4_194_304}

// Every pod forks as far as it may, at once. They come one at each look, or all between two.
func TestPodsThatForkWithoutEndLeavePIDsForServices(t *testing.T) {
	for _, capacity := range capacities {
		for _, count := range []int{1, 2, 10, 30, 250} {
			for _, perLook := range []int{1, count} {
				t.Run(fmt.Sprint(capacity, " PIDs, ", count, " pods, ", perLook, " at a time"), func(t *testing.T) {
					left := capacity * 9 / 10
					if units.PIDs(count)*100 > left {
						t.Skip("so many pods would not fit if they were calm")
					}
					if free := forkWithoutEnd(left, count, perLook); free < left/10 {
						t.Errorf("%d of %d PIDs are free", free, left)
					}
				})
			}
		}
	}
}

// forkWithoutEnd returns how many PIDs are free in the end.
func forkWithoutEnd(free units.PIDs, count, perLook int) units.PIDs {
	var inUse []units.PIDs
	var held units.PIDs
	forkTo := func(i int, limit units.PIDs) {
		more := max(limit-inUse[i], 0)
		inUse[i] += more
		held += more
		free -= more
	}
	for range count + 50 {
		s := supply{free: free, heldByBE: held, bePods: units.PIDs(len(inUse))}
		for i := range inUse {
			forkTo(i, s.limitFor(inUse[i], inUse[i]))
		}
		for range min(perLook, count-len(inUse)) {
			inUse = append(inUse, 0)
			forkTo(len(inUse)-1, s.admit(0))
		}
	}
	return free
}

func TestAPodStartsBesideOneThatForksWithoutEnd(t *testing.T) {
	for _, capacity := range capacities {
		free := forkWithoutEnd(capacity, 1, 1)
		s := supply{free: free, heldByBE: capacity - free, bePods: 1}
		if limit := s.admit(1); limit < capacity/25 {
			t.Errorf("of %d PIDs, a new pod gets %d", capacity, limit)
		}
	}
}

func TestOnePodAmongManyCanGrowLarge(t *testing.T) {
	const capacity, calmPods, eachHas = 128_000, 100, 20
	var inUse, limit units.PIDs
	for range 30 {
		held := calmPods*eachHas + inUse
		limit = supply{free: capacity - held, heldByBE: held, bePods: calmPods + 1}.limitFor(inUse, limit)
		inUse = limit
	}
	if inUse < 10_000 {
		t.Errorf("in 30 looks it has grown to %d threads", inUse)
	}
}

func TestALimitStaysWhileTheNodeMovesALittle(t *testing.T) {
	s := supply{free: 100_000, heldByBE: 1000, bePods: 10}
	limit := s.limitFor(100, units.NoPIDLimit)
	for _, moved := range []units.PIDs{-5000, 5000} {
		s.free = 100_000 + moved
		if next := s.limitFor(150, limit); next != limit {
			t.Errorf("with %d PIDs free it goes from %d to %d", s.free, limit, next)
		}
	}
}
