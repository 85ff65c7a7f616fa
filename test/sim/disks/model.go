package disks

import (
	"math"
	"time"

	"gleaner.dev/gleaner/internal/congestion"
	"gleaner.dev/gleaner/internal/resource/disk/policy"
	"gleaner.dev/gleaner/pkg/units"
)

// Kind says how a disk slows down. Both are fitted to the test nodes.
type Kind string

const (
	// InTurn is like the namespace node's disk: a service's request waits whenever it meets BE requests.
	InTurn Kind = "in turn"
	// Capped is like the guest's volumes: nobody waits until it is nearly full.
	Capped Kind = "capped"
)

const (
	// On a full disk of the first kind, a service waits fullHarm times longer than usual. Its p99 doubles at inTurnBest.
	fullHarm   = 35
	inTurnBest = 0.28 / fullHarm
	// On one of the second kind it waits cappedHarm times longer, from cappedBest.
	cappedHarm = 20
	cappedBest = 0.88
)

// Device is what serves requests. Several disks can share one, as a cloud's volumes share an instance's cap.
type Device struct {
	Kind  Kind
	Speed units.DiskRate
	// busy is the share of the last second that BE pods took.
	busy float64
}

func (d *Device) share(use units.DiskRate) float64 {
	return max(float64(use.Bytes)/float64(d.Speed.Bytes), float64(use.Ops)/float64(d.Speed.Ops))
}

// Best returns the largest share that BE pods can have with a service's p99 within twice the usual.
func (d *Device) Best() float64 {
	if d.Kind == Capped {
		return cappedBest
	}
	return inTurnBest
}

// harm returns how much longer than usual a service waits, and the share of its requests that take over twice its p99.
func (d *Device) harm() (mean, slow float64) {
	if d.Kind == Capped {
		if d.busy > cappedBest {
			return cappedHarm, 1
		}
		return 0, 0
	}
	harm := fullHarm * d.busy
	return harm * math.Min(harm, 1), min(0.01*d.busy/inTurnBest, 1)
}

// Disk is what the agent sees and bounds.
type Disk struct {
	*Device
	queue   congestion.Queue
	sharers policy.Sharers
	split   policy.Split
}

// Service makes requests to one disk.
type Service struct {
	Disk     *Disk
	Requests congestion.Rate
	Usual    time.Duration
	// Noise is the spread of its mean wait from one second to the next, as that of its logarithm.
	Noise float64

	seen congestion.Service
}

// Pod is a BE pod that writes.
type Pod struct {
	Disk *Disk
	// Wants is what it would write with no limit, in requests of Size.
	Wants units.Throughput
	Size  units.Bytes
	// Cache, if not 0, is how much the kernel lets it have unwritten.
	Cache units.Bytes

	limits    units.DiskRates
	use       units.DiskRate
	unwritten units.Bytes
	cache     policy.Cache
}

func (p *Pod) rate(bytes units.Throughput) units.DiskRate {
	return units.DiskRate{Bytes: bytes, Ops: units.IOPS(bytes) / units.IOPS(p.Size)}
}

// demand returns what the pod's limits let through to the disk in a second.
func (p *Pod) demand() units.DiskRate {
	bytes := p.Wants + p.unwritten.Over(time.Second)
	if limit := p.limits.Write; limit.Bytes > 0 {
		bytes = min(bytes, limit.Bytes)
	}
	if limit := p.limits.Write; limit.Ops > 0 {
		bytes = min(bytes, units.Throughput(limit.Ops)*units.Throughput(p.Size))
	}
	return p.rate(bytes)
}

// dirty fills the pod's cache, as far as the kernel or the agent's ask lets it.
func (p *Pod) dirty() {
	most := p.Cache
	if asked := p.cache.Ask.Cache; asked > 0 {
		most = min(most, asked)
	}
	left := max(p.unwritten-p.use.Bytes.In(time.Second), 0)
	p.unwritten = max(left, min(p.unwritten+(p.Wants-p.use.Bytes).In(time.Second), most))
}

func (p *Pod) describe() policy.Pod {
	return policy.Pod{
		Use: units.DiskRates{Write: p.use}, Unwritten: p.unwritten, WriteSize: p.cache.WriteSize,
		Limited: p.limits != units.DiskRates{},
	}
}
