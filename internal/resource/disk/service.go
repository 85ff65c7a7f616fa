package disk

import (
	"time"

	"gleaner.dev/gleaner/internal/congestion"
	"gleaner.dev/gleaner/internal/resource/disk/policy"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

// listDaemonsEvery is how often the cgroups beside kubepods are listed. They hardly ever change.
const listDaemonsEvery = time.Minute

// service is an HP pod, or a cgroup of the node's daemons such as system.slice.
type service struct {
	*meter
	congestion.Service
	stall policy.Stall
	// queues are those of Service.Queues.
	queues []*queue
	// waited is the kernel's count at the last look, if hasWaited is set.
	waited    time.Duration
	hasWaited bool
	// seen is what the last look found, if hasBeenObserved is set.
	seen            policy.Served
	hasBeenObserved bool
}

// observe sets what the service has seen since the last look. It returns false if that is not known yet.
//
// Its wait is its own io.pressure. Where the kernel has none, it is estimated from the disks' mean latency in each
// direction, which is right unless BE pods make requests in the same one.
func (s *service) observe(ds *devices, elapsed time.Duration) (seen policy.Served, known bool) {
	seen.Elapsed = elapsed
	s.Wait = congestion.Wait{}
	s.Queues, s.queues = s.Queues[:0], s.queues[:0]
	s.busiest(ds, func(disk *device, use units.DiskRates) {
		q := disk.queue
		s.Queues, s.queues = append(s.Queues, &q.Queue), append(s.queues, q)
		s.Requests += congestion.Rate(use.Both().Ops)
		seen.Writes += use.Write.Ops
		seen.InDisk += disk.waitOf(use)
		seen.Writeback = max(seen.Writeback, q.writeback())
	})

	before, hadWaited := s.waited, s.hasWaited
	waited, err := s.group.DiskWaited()
	s.waited, s.hasWaited = waited, err == nil
	s.Share = seen.InDisk
	if s.hasWaited {
		s.Share = 100 * units.Percent(waited-before) / units.Percent(elapsed)
	}
	seen.Wait = s.Share
	return seen, hadWaited == s.hasWaited
}

// daemons are the cgroups beside kubepods. They are read only while BE pods use a disk.
type daemons struct {
	// all is by directory.
	all    map[string]*service
	listed time.Time
}

func (ds *daemons) count(tree *cgroups.Tree, now time.Time) {
	if now.Sub(ds.listed) >= listDaemonsEvery {
		ds.list(tree, now)
	}
	for _, s := range ds.all {
		isFirst := s.counted == nil
		s.count(now)
		if isFirst {
			clear(s.pending)
		}
	}
}

func (ds *daemons) list(tree *cgroups.Tree, now time.Time) {
	before := ds.all
	ds.all, ds.listed = map[string]*service{}, now
	for _, group := range tree.BesidePods() {
		s := before[group.Dir()]
		if s == nil {
			s = &service{meter: &meter{group: group}}
		}
		delete(before, group.Dir())
		ds.all[group.Dir()] = s
	}
	for _, gone := range before {
		gone.group.Close()
	}
}

// pause keeps what has been learnt of them.
func (ds *daemons) pause() {
	for _, s := range ds.all {
		s.group.Close()
		*s.meter = meter{group: s.group}
		s.hasWaited = false
		s.stall.Rest()
	}
}

func (ds *daemons) has(witness *congestion.Service) bool {
	for _, s := range ds.all {
		if &s.Service == witness {
			return true
		}
	}
	return false
}
