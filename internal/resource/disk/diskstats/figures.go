package diskstats

import (
	"cmp"
	"time"

	"gleaner.dev/gleaner/internal/congestion"
	"gleaner.dev/gleaner/pkg/units"
)

// Figures are those of the part for disks, at one tick.
// The measurement blkio has be-controller's fields, with their types.
type Figures struct {
	Cycle     int64      `json:"-" influx:"blkio.cycle" help:"Ticks since the agent started."`
	MaxReads  units.IOPS `json:"maxReadIOPS,omitempty" influx:"blkio.max_rd_iops" help:"disk.maxReadIOPS, or 0 for none."`
	MaxWrites units.IOPS `json:"maxWriteIOPS,omitempty" influx:"blkio.max_wr_iops" help:"disk.maxWriteIOPS, or 0 for none."`
	// Use is nil if it could not be measured.
	Use *Use `json:"use"`
	// Problem says what the part cannot do, and why.
	Problem   string `json:"problem,omitempty" influx:"blkio.problem" if:"Problem" help:"What keeps the agent from protecting the disks."`
	Protected bool   `json:"-" metric:"disk_protected" help:"1 if the disks can be measured, and BE pods bounded."`
	Limited   int    `json:"limitedPods" influx:"blkio.limited_pods" metric:"disk_limited_pods" help:"BE pods with a limit on a disk."`
	Undone    int64  `json:"undone" influx:"blkio.undone" metric:"disk_undone_total" help:"Bounds undone since the agent started, because HP pods waited longer under them."`
	// Unsupported is set if the problem is that the node lacks the cgroup controller for disks.
	Unsupported bool `json:"-"`
	// V1 is set on a node with cgroup v1.
	V1 bool `json:"-"`
	// UnsafeKernel is set if no limit is written, because the first could crash this kernel.
	UnsafeKernel bool `json:"unsafeKernel,omitempty"`

	// Devices holds the disks that BE pods use, and HeldBack the pods that press against a limit.
	Devices  []Device `json:"devices,omitempty" each:"device=.Name"`
	HeldBack []Pod    `json:"heldBack,omitempty"`
}

// Use is of disk.device, or else of all disks together.
type Use struct {
	Reads      units.IOPS      `json:"readIOPS" influx:"blkio.total_riops" help:"All pods' reads a second."`
	Writes     units.IOPS      `json:"writeIOPS" influx:"blkio.total_wiops" help:"All pods' writes a second."`
	HPReads    units.IOPS      `json:"hpReadIOPS" influx:"blkio.hp_rd_iops" metric:"disk_iops{wclass=HP,op=read}" help:"HP pods' reads a second." family:"Pods' requests to the disks a second."`
	HPWrites   units.IOPS      `json:"hpWriteIOPS" influx:"blkio.hp_wr_iops" metric:"disk_iops{wclass=HP,op=write}" help:"HP pods' writes a second."`
	BEReads    units.IOPS      `json:"beReadIOPS" influx:"blkio.be_rd_iops" metric:"disk_iops{wclass=BE,op=read}" help:"BE pods' reads a second."`
	BEWrites   units.IOPS      `json:"beWriteIOPS" influx:"blkio.be_wr_iops" metric:"disk_iops{wclass=BE,op=write}" help:"BE pods' writes a second."`
	ReadLimit  units.IOPSLimit `json:"readLimitIOPS" influx:"blkio.be_rd_limit" help:"The reads a second that BE pods may make on the disks that limit them, or -1 if none does."`
	WriteLimit units.IOPSLimit `json:"writeLimitIOPS" influx:"blkio.be_wr_limit" help:"The same of writes."`
}

// NewUse takes what each class does, and BE pods' limits.
func NewUse(hp, be, limits units.DiskRates) *Use {
	return &Use{
		Reads: hp.Read.Ops + be.Read.Ops, Writes: hp.Write.Ops + be.Write.Ops,
		HPReads: hp.Read.Ops, HPWrites: hp.Write.Ops, BEReads: be.Read.Ops, BEWrites: be.Write.Ops,
		ReadLimit:  units.IOPSLimit(cmp.Or(limits.Read.Ops, -1)),
		WriteLimit: units.IOPSLimit(cmp.Or(limits.Write.Ops, -1)),
	}
}

// Undone is the action while there is no bound, because one has stalled a service.
const Undone congestion.Action = "undone"

// Cause is a clause that says why BE pods are limited on a disk.
type Cause string

// The causes.
const (
	Waited        Cause = "services waited for that disk"
	DaemonsWaited Cause = "the node's daemons waited for that disk"
	SLO           Cause = "a service is short of its SLO"
	Suppressed    Cause = "the node is in suppress mode"
	Maximum       Cause = "the operator has set a maximum for that disk"
)

// Device is one disk over the last second.
type Device struct {
	Name    string           `json:"name"`
	Number  string           `json:"number"`
	HPRead  units.Throughput `json:"hpReadBytesPerSecond" influx:"disk.hp_read_bytes" metric:"disk_bytes_per_second{device=.Name,wclass=HP,op=read}" help:"What HP pods read a second." family:"What pods move on a disk that BE pods use."`
	HPWrite units.Throughput `json:"hpWriteBytesPerSecond" influx:"disk.hp_write_bytes" metric:"disk_bytes_per_second{device=.Name,wclass=HP,op=write}" help:"What HP pods write a second."`
	BERead  units.Throughput `json:"beReadBytesPerSecond" influx:"disk.be_read_bytes" metric:"disk_bytes_per_second{device=.Name,wclass=BE,op=read}" help:"What BE pods read a second."`
	BEWrite units.Throughput `json:"beWriteBytesPerSecond" influx:"disk.be_write_bytes" metric:"disk_bytes_per_second{device=.Name,wclass=BE,op=write}" help:"What BE pods write a second."`
	HPOps   units.IOPS       `json:"hpIOPS" influx:"disk.hp_iops" help:"HP pods' requests a second."`
	BEOps   units.IOPS       `json:"beIOPS" influx:"disk.be_iops" help:"BE pods' requests a second."`

	Latency time.Duration `json:"latencyNanoseconds" influx:"disk.latency" metric:"disk_latency_seconds{device=.Name}" help:"The mean time that a request to the disk took."`
	Usual   time.Duration `json:"usualLatencyNanoseconds" influx:"disk.usual_latency" metric:"disk_usual_latency_seconds{device=.Name}" if:"Usual" help:"The same without BE load, once that is known."`
	Wait    units.Percent `json:"hpWaitPercent" influx:"disk.hp_wait_percent" metric:"disk_hp_wait_ratio{device=.Name}" help:"The share of the time for which HP pods that use the disk waited, added up over the pods."`

	Action     congestion.Action `json:"action" influx:"disk.action" help:"What became of the bound: none, cut, hold, grow or undone. In observe mode it is not applied."`
	Cause      Cause             `json:"cause,omitempty" influx:"disk.cause" if:"Cause" help:"Why there is a bound."`
	BoundBytes units.Throughput  `json:"boundBytesPerSecond,omitempty" influx:"disk.bound_bytes" metric:"disk_bound_bytes_per_second{device=.Name}" if:"BoundBytes" help:"What BE pods may read a second, and write. Only with a bound."`
	BoundOps   units.IOPS        `json:"boundIOPS,omitempty" influx:"disk.bound_iops" metric:"disk_bound_iops{device=.Name}" if:"BoundOps" help:"The same in requests."`
	Cached     units.Throughput  `json:"cachedBytesPerSecond,omitempty" influx:"disk.be_cached_bytes" help:"The part of be_write_bytes that no bound applies to, since it is a backlog in the cache."`
	Spared     bool              `json:"spared,omitempty" influx:"disk.spared" help:"1 if the bound is not applied, because this kernel would hang if the disk were removed under it."`
	// Stuck is set if a pod's backlog has lately stayed large under a bound.
	Stuck bool `json:"-"`
	// Banned is for how long there will be no bound, because one did harm.
	Banned time.Duration `json:"bannedNanoseconds,omitempty"`
}

// Pod is a BE pod that presses against its limit on a disk.
type Pod struct {
	Namespace string         `json:"namespace"`
	Name      string         `json:"name"`
	Device    string         `json:"device"`
	Use       units.DiskRate `json:"use"`
	Cause     Cause          `json:"cause"`
	// Cached is set if it writes through the cache, and is held back in other resources for that.
	Cached bool `json:"cached,omitempty"`
}
