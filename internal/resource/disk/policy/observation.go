package policy

import (
	"time"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// leastPressure tells HP pods that wait for their requests from those that only write to the cache.
const leastPressure units.Percent = 0.1

// Observation is what happened on a disk since the last one.
type Observation struct {
	Elapsed time.Duration
	// Latency is the mean of all the requests that ended.
	Latency time.Duration
	// Moved is the throughput of those requests.
	Moved units.Throughput
	// HP is the use of all HP pods.
	HP units.DiskRates
	// Pressure is the highest io.pressure among the disk's HP pods. It means nothing without HasPressure.
	Pressure    units.Percent
	HasPressure bool
	// Pods holds the use of each BE pod that has any.
	Pods []units.DiskRate
	// Unwritten is what BE pods have in the cache that is yet to be written.
	Unwritten units.Bytes
	// Band is what the services' SLOs call for, if they have any.
	Band stats.Band
	// Recovering is set from a missed SLO until the services have recovered.
	Recovering bool
	// Suppress keeps the bound at the floor.
	Suppress bool
}

// Wait estimates the share of the time for which HP pods waited. With requests in parallel it can be above 100%.
func (o Observation) Wait() units.Percent { return o.waitAt(o.Latency) }

// waitAt returns what Wait would be if the HP pods' requests had some latency.
func (o Observation) waitAt(latency time.Duration) units.Percent {
	if o.onlyWriteToCache() {
		return 0
	}
	return 100 * units.Percent(o.HP.Both().Ops) * units.Percent(latency.Seconds())
}

// onlyWriteToCache reports whether the kernel saw no HP pod wait. Their requests are then the kernel's own writeback.
func (o Observation) onlyWriteToCache() bool { return o.HasPressure && o.Pressure < leastPressure }

// beUse returns the use of all BE pods together, and that of the busiest.
func (o Observation) beUse() (total, busiest units.DiskRate) {
	for _, pod := range o.Pods {
		total = total.Plus(pod)
		busiest = busiest.AtLeast(pod)
	}
	return total, busiest
}
