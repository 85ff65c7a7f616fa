package disk

import (
	"slices"
	"time"

	"gleaner.dev/gleaner/internal/congestion"
	"gleaner.dev/gleaner/internal/resource/disk/policy"
	"gleaner.dev/gleaner/pkg/units"
)

// queue is a disk with all that is stacked on it, or several that one device spans. A request passes through each
// layer, so they share one bound.
type queue struct {
	congestion.Queue
	devices []*device

	// loads has that of each BE pod that uses it, at the last look. unwritten is what they have in the cache.
	loads     []congestion.Load
	unwritten units.Bytes
	sharers   policy.Sharers
	// fastest is the most that it has been seen to write.
	fastest units.Throughput

	ban policy.Ban
	// lifted is set while the bound is off for a test, and wasLifted if it has been since the last look.
	lifted, wasLifted bool
}

// inForce returns the bound that BE pods are to have now.
func (q *queue) inForce() congestion.Load {
	if q.lifted || q.ban.Left > 0 {
		return 0
	}
	return q.Bound
}

// partServed returns how much of what BE pods asked for can have been served. A cgroup counts a request when it is
// made, so in the second in which a disk fills up, its count is more than the disk can do.
func (q *queue) partServed(elapsed time.Duration) congestion.Load {
	var asked, served units.Throughput
	for _, d := range q.devices {
		asked += d.be.Both().Bytes
		served += (d.ended.Read + d.ended.Written).Over(elapsed)
	}
	return min(congestion.Load(served+1)/congestion.Load(asked+1), 1)
}

// writeback returns how long it would take to write what BE pods have in the cache, up to ten seconds.
func (q *queue) writeback() time.Duration {
	return min(q.unwritten.At(units.Bytes(max(q.fastest, 1))), 10*time.Second)
}

// regroup gives each whole device its queue, after the devices have changed.
func (ds *devices) regroup() {
	for _, d := range ds.all {
		for _, number := range d.below {
			if lower := ds.all[number]; lower != nil && lower.whole {
				ds.merge(d.queue, lower.queue)
			}
		}
	}
	for _, q := range ds.queues {
		q.devices = nil
	}
	for _, d := range ds.all {
		if d.whole {
			d.queue.devices = append(d.queue.devices, d)
		}
	}
	ds.queues = slices.DeleteFunc(ds.queues, func(q *queue) bool { return q.devices == nil })
}

// merge keeps the older of two queues, which knows more.
func (ds *devices) merge(a, b *queue) {
	if slices.Index(ds.queues, b) < slices.Index(ds.queues, a) {
		a, b = b, a
	}
	for _, d := range ds.all {
		if d.queue == b {
			d.queue = a
		}
	}
}
