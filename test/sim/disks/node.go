package disks

import (
	"math"
	"math/rand/v2"
	"time"

	"gleaner.dev/gleaner/internal/congestion"
	"gleaner.dev/gleaner/internal/resource/disk/policy"
	"gleaner.dev/gleaner/pkg/units"
)

// Node is set up, and changed between runs, by its caller.
type Node struct {
	Disks    []*Disk
	Services []*Service
	Pods     []*Pod
	// NoAgent switches the protection off.
	NoAgent bool
	Random  *rand.Rand

	policy congestion.Policy
}

// Outcome is of one run.
type Outcome struct {
	// Slow is the share of the worst service's requests that took over twice its usual p99.
	Slow float64
	// Busy is the mean share of its device that BE pods had on each disk.
	Busy map[*Disk]float64
}

// Run plays some time.
func (n *Node) Run(span time.Duration) Outcome {
	seconds := span.Seconds()
	outcome := Outcome{Busy: map[*Disk]float64{}}
	slow := map[*Service]float64{}
	for range int(seconds) {
		n.serve()
		for _, p := range n.Pods {
			outcome.Busy[p.Disk] += p.Disk.share(p.use) / seconds
		}
		for _, s := range n.Services {
			_, share := s.Disk.harm()
			slow[s] += share / seconds
			outcome.Slow = max(outcome.Slow, slow[s])
		}
		if !n.NoAgent {
			n.decide()
		}
	}
	return outcome
}

// serve gives each pod the same part of what it asks for, where a device cannot do it all.
func (n *Node) serve() {
	asked := map[*Device]float64{}
	for _, p := range n.Pods {
		p.use = p.demand()
		asked[p.Disk.Device] += p.Disk.share(p.use)
	}
	for _, p := range n.Pods {
		p.use = p.use.Times(1 / max(asked[p.Disk.Device], 1))
		p.dirty()
	}
	for _, d := range n.Disks {
		d.busy = min(asked[d.Device], 1)
	}
}

// decide does what the part for disks does at a look.
func (n *Node) decide() {
	seen := congestion.Observation{Elapsed: time.Second}
	for _, d := range n.Disks {
		n.observe(d)
		seen.Queues = append(seen.Queues, &d.queue)
	}
	for _, s := range n.Services {
		harm, _ := s.Disk.harm()
		wait := s.Usual.Seconds() * (1 + harm) * math.Exp(s.Noise*n.Random.NormFloat64())
		s.seen.Wait = congestion.Wait{Requests: s.Requests, Share: units.Percent(100 * min(wait*float64(s.Requests), 1))}
		s.seen.Queues = []*congestion.Queue{&s.Disk.queue}
		seen.Services = append(seen.Services, &s.seen)
	}
	n.policy.Decide(seen)
	for _, d := range n.Disks {
		d.split = policy.NewSplit(d.queue.Bound, units.DiskRates{}, &d.sharers)
	}
	for _, p := range n.Pods {
		split := p.Disk.split
		p.cache.Observe(policy.Writing{
			Elapsed: time.Second, Share: split.OfBound.Write.Bytes, Unwritten: p.unwritten, Written: p.use,
		})
		p.limits = split.For(p.describe())
	}
}

func (n *Node) observe(d *Disk) {
	d.queue.Use = congestion.Use{}
	var loads []congestion.Load
	for _, p := range n.Pods {
		if use := (units.DiskRates{Write: p.use}); p.Disk == d {
			loads = append(loads, policy.LoadOf(use))
			d.queue.Load += policy.LoadOf(use)
			d.queue.Pressing = d.queue.Pressing || d.split.HoldsBack(p.describe())
			d.queue.Draining = d.queue.Draining || p.cache.Draining
		}
	}
	d.sharers.Observe(loads)
}
