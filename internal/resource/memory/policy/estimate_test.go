package policy

import (
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

func TestTheEstimateDoesNotWaitForTheKernel(t *testing.T) {
	// Each is in MiB since the start, when pods have 2,000 of heap and 1,000 of cache.
	type change struct{ anon, cache units.Bytes }
	type step struct{ stat, pods, daemons change }
	for name, steps := range map[string][]step{
		"a service grows": {{pods: change{300, 0}}, {pods: change{900, 0}}},
		"slowly": {
			{pods: change{10, 0}}, {pods: change{20, 0}}, {pods: change{30, 0}}, {pods: change{40, 0}},
		},
		"a victim dies":                 {{pods: change{-1500, 0}}},
		"a pod reads a file":            {{pods: change{0, 900}}},
		"or deletes one":                {{pods: change{0, -900}}},
		"a service grows into cache":    {{pods: change{800, -800}}},
		"the stat moves, but is old":    {{stat: change{100, 0}, pods: change{900, 0}}},
		"also while cache is displaced": {{stat: change{100, -100}, pods: change{800, -800}}},
		"it catches up": {
			{pods: change{300, 0}}, {stat: change{500, 0}, pods: change{500, 0}}, {stat: change{500, 0}, pods: change{700, 0}},
		},
		"a daemon grows":                       {{daemons: change{900, 0}}},
		"a daemon reads while a service grows": {{pods: change{500, 0}, daemons: change{0, 900}}},
		"a pod reads into a daemon's cache":    {{pods: change{0, 400}, daemons: change{0, -400}}},
		"or while a daemon deletes a file":     {{pods: change{0, 300}, daemons: change{0, -500}}},
		"a daemon shrinks":                     {{daemons: change{-400, 0}}},
		"a daemon grows while a pod reads":     {{stat: change{0, 500}, pods: change{0, 500}, daemons: change{900, 0}}},
	} {
		var e Estimator
		now := time.Unix(1, 0)
		for i, s := range append([]step{{}}, steps...) {
			now = now.Add(50 * time.Millisecond)
			anon, cache := (2000+s.pods.anon)*mib, (1000+s.pods.cache)*mib
			got := e.Next(Sample{
				Time:    now,
				Stat:    cgroups.MemoryUse{Anon: (2000 + s.stat.anon) * mib, Cache: (1000 + s.stat.cache) * mib},
				Total:   anon + cache,
				Machine: cgroups.MemoryUse{Anon: anon + (500+s.daemons.anon)*mib, Cache: cache + (500+s.daemons.cache)*mib},
			}, 24*mib)
			if got.Anon != anon || got.Cache != cache {
				t.Errorf("%s, step %d: the estimate is %+v, not %v and %v", name, i, got, anon, cache)
			}
		}
	}
}

// Whatever is missed of the cache that services use would be given to BE pods.
func TestTheEstimateKnowsWhichCacheHasChanged(t *testing.T) {
	before := cgroups.MemoryUse{Cache: 2800 * mib, Active: 900 * mib, Mapped: 1000 * mib}
	for name, after := range map[string]cgroups.MemoryUse{
		"cold cache is lost":    {Anon: 800 * mib, Cache: 2000 * mib, Active: 900 * mib, Mapped: 1000 * mib},
		"active cache is lost":  {Anon: 800 * mib, Cache: 2000 * mib, Active: 400 * mib, Mapped: 1000 * mib},
		"mapped cache is lost":  {Anon: 800 * mib, Cache: 2000 * mib, Active: 900 * mib, Mapped: 200 * mib},
		"a service maps a file": {Cache: 3800 * mib, Active: 900 * mib, Mapped: 2000 * mib},
		"or reads one twice":    {Cache: 3800 * mib, Active: 1900 * mib, Mapped: 1000 * mib},
		"or only once":          {Cache: 3800 * mib, Active: 900 * mib, Mapped: 1000 * mib},
	} {
		var e Estimator
		e.Next(Sample{Time: time.Unix(1, 0), Stat: before, Machine: before, Total: before.Total()}, 24*mib)
		got := e.Next(Sample{Time: time.Unix(2, 0), Stat: before, Machine: after, Total: after.Total()}, 24*mib)
		if got != after {
			t.Errorf("%s: the estimate is %+v, not %+v", name, got, after)
		}
	}
}

func TestADaemonsCacheIsNotThePods(t *testing.T) {
	var e Estimator
	pods := cgroups.MemoryUse{Cache: 1000 * mib, Active: 100 * mib, Mapped: 100 * mib}
	for i, daemon := range []units.Bytes{500 * mib, 900 * mib, 0} {
		machine := pods.Plus(cgroups.MemoryUse{Cache: daemon, Active: daemon, Mapped: daemon})
		got := e.Next(Sample{Time: time.Unix(int64(i+1), 0), Stat: pods, Machine: machine, Total: pods.Total()}, 24*mib)
		if got != pods {
			t.Errorf("beside %v of a daemon's, the estimate is %+v", daemon, got)
		}
	}
}

// The total can hold what no line of the stat does, such as socket buffers on an older kernel.
func TestWhatTheStatDoesNotNameIsHeld(t *testing.T) {
	var e Estimator
	for i, total := range []units.Bytes{1000, 1010, 1020, 1030, 1040, 1050} {
		stat := cgroups.MemoryUse{Cache: 1000 * mib, Active: units.Bytes(i) * mib}
		got := e.Next(Sample{Time: time.UnixMilli(int64(10*i + 1)), Stat: stat, Total: total * mib}, 24*mib)
		if got.Cache != stat.Cache || got.Total() != total*mib {
			t.Errorf("with a total of %d MiB the estimate is %+v", total, got)
		}
	}
}

// On v1 the kernel's own memory has a live count, beside a stat that stands still.
func TestKernelMemoryDoesNotPassForCache(t *testing.T) {
	var e Estimator
	e.Next(Sample{Time: time.Unix(1, 0), Stat: cgroups.MemoryUse{Cache: gib}, Total: gib}, 24*mib)
	want := cgroups.MemoryUse{Cache: gib, Kernel: gib}
	if got := e.Next(Sample{Time: time.Unix(2, 0), Stat: want, Total: 2 * gib}, 24*mib); got != want {
		t.Errorf("the estimate is %+v", got)
	}
}
