package sim

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/cgroups"
)

var (
	totalDays = flag.Int("days", 10, "how many days to simulate, over all sizes and both versions of cgroups")
	firstSeed = flag.Uint64("seed", 1, "the seed of each node's first life")
)

var versions = []cgroups.Version{cgroups.V1, cgroups.V2}

// onEveryNode runs a test at each size, with each version of cgroups.
func onEveryNode(t *testing.T, test func(*testing.T, Options)) {
	for _, size := range Sizes {
		onBothVersions(t, size, test)
	}
}

func onBothVersions(t *testing.T, size Size, test func(*testing.T, Options)) {
	for _, version := range versions {
		t.Run(fmt.Sprint(size, "-", version), func(t *testing.T) {
			test(t, Options{Size: size, Cgroups: version, Seed: *firstSeed})
		})
	}
}

func keepsPromises(t *testing.T, o Outcome) {
	t.Helper()
	for _, example := range o.Examples {
		t.Error(example)
	}
	if o.RanOut {
		t.Error("the node ran out of memory")
	}
}

func breaks(t *testing.T, o Outcome, kind Breach) {
	t.Helper()
	if o.Breaches[kind] == 0 {
		t.Errorf("without the protection, it is still never so that %s: %+v", kind, o)
	}
}

// TestDays splits each node's days into lives of at most five. Every other life has Jobs with a tmpfs.
func TestDays(t *testing.T) {
	const day, longestLife = 24 * time.Hour, 5 * 24 * time.Hour
	span := time.Duration(*totalDays) * day / time.Duration(len(Sizes)*len(versions))
	lives := max(int((span+longestLife-1)/longestLife), 2)
	onEveryNode(t, func(t *testing.T, o Options) {
		var sum Outcome
		sum.LeastFree = o.Size.Memory
		for range lives {
			got := Live(o, span/time.Duration(lives), o.Seed%2 == 0)
			if len(got.Examples) > 0 || got.RanOut {
				t.Errorf("with the seed %d there were %v", o.Seed, got.Breaches)
			}
			keepsPromises(t, got)
			sum.add(got)
			o.Seed++
		}
		held := 100 * float64(sum.HeldByBE/o.Size.Allocatable().For(sum.Time))
		t.Logf("%.1f days: BE pods held %.0f%% of the memory; %d placed, %d killed, %d evicted, "+
			"%d evicted by the kubelet, %d killed at a bound; least free %v", sum.Time.Hours()/24, held,
			sum.Placed, sum.Kills, sum.Evictions, sum.EvictedByKubelet, sum.KilledAtBound, sum.LeastFree)
		// An empty or a quiet node would keep every promise.
		if held < 33 || sum.Kills+sum.Evictions == 0 {
			t.Error("the node was never under pressure")
		}
	})
}

func (o *Outcome) add(other Outcome) {
	o.Time += other.Time
	o.Placed += other.Placed
	o.Kills += other.Kills
	o.Evictions += other.Evictions
	o.EvictedByKubelet += other.EvictedByKubelet
	o.KilledAtBound += other.KilledAtBound
	o.HeldByBE += other.HeldByBE
	o.LeastFree = min(o.LeastFree, other.LeastFree)
}

// The stories do the same for the other promises.
func TestPromisesBreakWithoutTheirProtection(t *testing.T) {
	for kind, without := range map[Breach]Protection{
		ServiceLost:  Kills | Evictions,
		QuotaTooHigh: QuotaCuts,
		QuotaTooLow:  QuotaRaises,
	} {
		t.Run(string(kind), func(t *testing.T) {
			breaks(t, Live(Options{Size: Sizes[0], Cgroups: cgroups.V1, Seed: 1, Without: without}, 72*time.Hour, false), kind)
		})
	}
}
