package sim

import (
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

// These are for one CPU of a virtual AMD EPYC, in pages of 4 KiB: the least of three runs of the benchmarks in
// rates_linux_test.go, rounded down. readRate is the greatest, since a fast reader is the harder case.
const (
	faultRate   = 2400 * units.MiBPerSecond
	exitRate    = 10000 * units.MiBPerSecond
	unmountRate = 7400 * units.MiBPerSecond
	readRate    = 7500 * units.MiBPerSecond
)

// These are estimates. TestTheModelReproducesARealRun compares them with a real run on cgroup v1.
const (
	// runtimeKill is how long a kill through the container runtime takes on one CPU.
	runtimeKill = 40 * time.Millisecond
	// lateLook is added to each wait of the agent's, so that looks near the line are 20 ms apart.
	lateLook = 10 * time.Millisecond
)

// These are Kubernetes' own, or those of the test node.
const (
	kubeletLook = 10 * time.Second
	// The wait before a restart doubles each time.
	shortestBackoff, longestBackoff = 10 * time.Second, 5 * time.Minute
	// evictionThreshold is what kubepods may have beyond allocatable memory. The default of 100 MiB would be kinder.
	evictionThreshold = 50 * units.MiB
	// From the end of a pod's processes until its volumes are gone takes about 2 s on the test node.
	shortestTeardown, longestTeardown = 2 * time.Second, 4 * time.Second
)

// These are assumed.
const (
	// cgroupKill is how long a write to cgroup.kill takes to stop a pod.
	cgroupKill = 2 * time.Millisecond
	// reclaimRate is how fast the agent gets the cache that it asks for.
	reclaimRate = 1024 * units.MiBPerSecond
	// rereadWithin is how long a service takes to go through the cache that it uses.
	rereadWithin = 4 * time.Second
)

// moved returns what a rate comes to in some time.
func moved(rate units.Throughput, d time.Duration) units.Bytes {
	return units.Bytes(float64(rate) * d.Seconds())
}

// progress is what work at a rate gets done in one step. It is rounded up, so that all work comes to an end.
func progress(rate units.Throughput, d time.Duration) units.Bytes { return moved(rate, d) + 1 }

func scaled(rate units.Throughput, factor float64) units.Throughput {
	return units.Throughput(float64(rate) * factor)
}
