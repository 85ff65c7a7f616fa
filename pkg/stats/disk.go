package stats

import (
	"cmp"
	"fmt"
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

// Disk is the report of the part for disks. The measurement blkio has be-controller's fields, with their types.
type Disk struct {
	Cycle     int64      `json:"-" influx:"blkio.cycle" help:"Ticks since the agent started."`
	MaxReads  units.IOPS `json:"maxReadIOPS,omitempty" influx:"blkio.max_rd_iops" help:"disk.maxReadIOPS, or 0 for none."`
	MaxWrites units.IOPS `json:"maxWriteIOPS,omitempty" influx:"blkio.max_wr_iops" help:"disk.maxWriteIOPS, or 0 for none."`
	// Use is nil if it could not be measured.
	Use *DiskUse `json:"use"`
	// Problem says what the part cannot do, and why.
	Problem   string `json:"problem,omitempty" influx:"blkio.problem" if:"Problem" help:"What keeps the agent from protecting the disks."`
	Protected bool   `json:"-" metric:"disk_protected" help:"1 if the disks can be measured, and BE pods bounded."`
	Limited   int    `json:"limitedPods" influx:"blkio.limited_pods" metric:"disk_limited_pods" help:"BE pods with a limit on a disk."`
	Undone    int64  `json:"undone" influx:"blkio.undone" metric:"disk_undone_total" help:"Bounds undone since the agent started, because HP pods waited longer under them."`
	// UnsafeKernel is set if no limit is written, because the first could crash this kernel.
	UnsafeKernel bool `json:"unsafeKernel,omitempty"`

	// Devices holds the disks that BE pods use, and HeldBack the pods that press against a limit.
	Devices  []DiskDevice `json:"devices,omitempty"`
	HeldBack []DiskPod    `json:"heldBack,omitempty"`
}

// What [Disk.UnsafeKernel] costs, and what to do about it.
const (
	DiskKernelUnsafe = "a disk's first limit may crash this kernel (CVE-2025-40147), so BE pods get no bound and no fixed maximum, " +
		"and services can wait behind them"
	DiskKernelFix = "use Linux 6.12.78 or a later 6.12, or 6.17.3 or later; or set disk.patchedKernel if the kernel's vendor says that it is fixed or not affected"
)

// IOPSLimit is -1 for none.
type IOPSLimit float64

// DiskUse is of disk.device, or else of all disks together.
type DiskUse struct {
	Reads      units.IOPS `json:"readIOPS" influx:"blkio.total_riops" help:"All pods' reads a second."`
	Writes     units.IOPS `json:"writeIOPS" influx:"blkio.total_wiops" help:"All pods' writes a second."`
	HPReads    units.IOPS `json:"hpReadIOPS" influx:"blkio.hp_rd_iops" metric:"disk_iops{wclass=HP,op=read}" help:"HP pods' reads a second." family:"Pods' requests to the disks a second."`
	HPWrites   units.IOPS `json:"hpWriteIOPS" influx:"blkio.hp_wr_iops" metric:"disk_iops{wclass=HP,op=write}" help:"HP pods' writes a second."`
	BEReads    units.IOPS `json:"beReadIOPS" influx:"blkio.be_rd_iops" metric:"disk_iops{wclass=BE,op=read}" help:"BE pods' reads a second."`
	BEWrites   units.IOPS `json:"beWriteIOPS" influx:"blkio.be_wr_iops" metric:"disk_iops{wclass=BE,op=write}" help:"BE pods' writes a second."`
	ReadLimit  IOPSLimit  `json:"readLimitIOPS" influx:"blkio.be_rd_limit" help:"The reads a second that BE pods may make on the disks that limit them, or -1 if none does."`
	WriteLimit IOPSLimit  `json:"writeLimitIOPS" influx:"blkio.be_wr_limit" help:"The same of writes."`
}

// NewDiskUse takes what each class does, and BE pods' limits.
func NewDiskUse(hp, be, limits units.DiskRates) *DiskUse {
	return &DiskUse{
		Reads: hp.Read.Ops + be.Read.Ops, Writes: hp.Write.Ops + be.Write.Ops,
		HPReads: hp.Read.Ops, HPWrites: hp.Write.Ops, BEReads: be.Read.Ops, BEWrites: be.Write.Ops,
		ReadLimit: IOPSLimit(cmp.Or(limits.Read.Ops, -1)), WriteLimit: IOPSLimit(cmp.Or(limits.Write.Ops, -1)),
	}
}

// DiskAction is what a look did to a disk's bound.
type DiskAction string

// The actions. With the first and the last there is no bound.
const (
	DiskNone   DiskAction = "none"
	DiskCut    DiskAction = "cut"
	DiskHold   DiskAction = "hold"
	DiskGrow   DiskAction = "grow"
	DiskUndone DiskAction = "undone"
)

// DiskCause is a clause that says why BE pods are limited on a disk.
type DiskCause string

// The causes.
const (
	DiskWaited     DiskCause = "services waited for that disk"
	DiskSLO        DiskCause = "a service is short of its SLO"
	DiskSuppressed DiskCause = "the node is in suppress mode"
	DiskMaximum    DiskCause = "the operator has set a maximum for that disk"
)

// DiskDevice is one disk over the last second.
type DiskDevice struct {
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
	Wait    units.Percent `json:"hpWaitPercent" influx:"disk.hp_wait_percent" metric:"disk_hp_wait_ratio{device=.Name}" help:"The estimated share of the time for which HP pods waited for the disk, added up over their requests."`

	Action     DiskAction       `json:"action" influx:"disk.action" help:"What became of the bound: none, cut, hold, grow or undone. In observe mode it is not applied."`
	Cause      DiskCause        `json:"cause,omitempty" influx:"disk.cause" if:"Cause" help:"Why there is a bound."`
	BoundBytes units.Throughput `json:"boundBytesPerSecond,omitempty" influx:"disk.bound_bytes" metric:"disk_bound_bytes_per_second{device=.Name}" if:"BoundBytes" help:"What BE pods may read a second, and write. Only with a bound."`
	BoundOps   units.IOPS       `json:"boundIOPS,omitempty" influx:"disk.bound_iops" metric:"disk_bound_iops{device=.Name}" if:"BoundOps" help:"The same in requests."`
	Cached     units.Throughput `json:"cachedBytesPerSecond,omitempty" influx:"disk.be_cached_bytes" help:"The part of be_write_bytes that no bound applies to, since it went through the cache."`
	Spared     bool             `json:"spared,omitempty" influx:"disk.spared" help:"1 if the bound is not applied, because this kernel would hang if the disk were removed under it."`
	// Banned is for how long there will be no bound, because one did harm.
	Banned time.Duration `json:"bannedNanoseconds,omitempty"`
}

// DiskUndoneFix is the advice for a disk whose bound is undone.
const DiskUndoneFix = "give BE pods a file system of their own, or move those away that both load the disk and sync"

// DiskPod is a BE pod that presses against its limit on a disk.
type DiskPod struct {
	Namespace string         `json:"namespace"`
	Name      string         `json:"name"`
	Device    string         `json:"device"`
	Use       units.DiskRate `json:"use"`
	Cause     DiskCause      `json:"cause"`
}

// String is a predicate, whose subject is the pod.
func (p DiskPod) String() string {
	return fmt.Sprintf("is held to about %v on the disk %s, because %s", p.Use, p.Device, p.Cause)
}

// DiskPodFix is the advice for such a pod's owner.
const DiskPodFix = "wait, use a disk that no service uses, or run the pod as HP"

func (r *Record) diskLines() (lines []string) {
	for i := 0; r.Disk != nil && i < len(r.Disk.Devices); i++ {
		device := &r.Disk.Devices[i]
		lines = append(lines, diskFigures.points(device, r.Node, r.Time)[0].tag("device", device.Name).line())
	}
	return lines
}
