package diskstats

import (
	"fmt"
	"time"

	"gleaner.dev/gleaner/internal/phrase"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// The reasons of the Events on a pod. The second ends the first.
const (
	Bounded = "DiskBounded"
	Freed   = "DiskFreed"
)

// KernelUnsafe is the problem of a node with [Figures.UnsafeKernel].
const KernelUnsafe = "a disk's first limit may crash this kernel (CVE-2025-40147), " +
	"so BE pods get no bound and no fixed maximum, and services can wait behind them"

// A bound comes and goes with the services' load, and an owner is told only of one that lasts.
var boundedEvent = &stats.EventRule{
	After:  stats.Settle,
	Ending: &stats.Ending{Reason: Freed, Message: "the pod is no longer held back on a disk", After: time.Minute},
}

// Off is the report of a part that is switched off.
var Off = stats.Report{
	State: stats.Off,
	Conditions: []stats.Condition{{
		Reason: "DiskProtectionOff", Severity: stats.Advice,
		Message: "disk.protect is off, so services wait behind BE pods for a disk",
		Fix:     "remove disk.protect from the config",
	}},
	Description: stats.Description{Rows: []stats.Row{{Label: "Disk", Text: "not protected"}}},
}

// Report judges the figures, which must not change afterwards.
func (f *Figures) Report(observing bool) stats.Report {
	report := stats.Report{
		State: stats.Working(observing), Figures: f,
		Describe: func(*stats.Status) stats.Description { return f.describe(observing) },
	}
	switch {
	case f.UnsafeKernel && f.Use != nil:
		report.State = stats.Unsupported
		report.Conditions = append(report.Conditions, f.unsafeKernel(observing))
	case f.Problem != "" && (!observing || f.Use == nil): // To observe, it is enough to measure.
		report.State = stats.Failed
		if f.Unsupported {
			report.State = stats.Unsupported
		}
		report.Conditions = append(report.Conditions, stats.Condition{
			Reason: "DiskNotProtected", Severity: stats.Warning,
			Message: "the disks are not fully protected: " + f.Problem, Fix: stats.SeeLog,
		})
	}
	for _, device := range f.Devices {
		if condition, has := device.condition(); has {
			report.Conditions = append(report.Conditions, condition)
		}
	}
	for _, pod := range f.HeldBack {
		report.Conditions = append(report.Conditions, stats.Condition{
			Reason: Bounded, Pod: pod.ref(), Severity: stats.Info, Topic: stats.TopicSlow,
			Message: "this best-effort pod " + pod.String(),
			Fix:     "wait, use a disk that no service uses, or run the pod as HP", Event: boundedEvent,
		})
	}
	return report
}

func (f *Figures) unsafeKernel(observing bool) stats.Condition {
	c := stats.Condition{
		Reason: "DiskKernelUnsafe", Severity: stats.Warning,
		Message: "the disks are not fully protected: " + KernelUnsafe +
			phrase.If(f.V1, ". On cgroup v1 their use of the disks may not be counted either"),
		Fix: "use Linux 6.12.78 or a later 6.12, or 6.17.3 or later; " +
			"or set disk.patchedKernel if the kernel's vendor says that it is fixed or not affected",
	}
	if observing { // Nothing is missed yet.
		c.Severity = stats.Advice
	}
	return c
}

// condition says why services wait for a disk although BE pods should be bounded on it.
func (d Device) condition() (stats.Condition, bool) {
	c := stats.Condition{Severity: stats.Advice}
	switch wanted := d.BoundOps > 0; {
	case d.Banned > 0:
		c.Reason = "DiskBoundUndone"
		c.Message = "a bound on best-effort pods made services wait longer for the disk " + d.Name + ", and is undone"
		c.Fix = "give BE pods a file system of their own, or move those away that both load the disk and sync"
		c.Event = &stats.EventRule{}
	case wanted && d.Spared:
		c.Reason = "DiskNotBounded"
		c.Message = "services have waited for the disk " + d.Name +
			", which gets no bound, because Linux 6.1 hangs if a disk is removed under one"
		c.Fix = "use another kernel, or set disk.removableDisks if no disk is ever detached in use"
	case d.Stuck:
		c.Reason = "DiskCachedWrites"
		c.Message = "services have waited for the disk " + d.Name +
			", and what BE pods write to it through the cache could not be held back"
		c.Fix = "keep memory.protect on, and see docs/disk.md on writes through the cache"
	}
	return c, c.Reason != ""
}

func (p Pod) ref() stats.PodRef { return stats.PodRef{Namespace: p.Namespace, Name: p.Name} }

// String is a predicate, whose subject is the pod.
func (p Pod) String() string {
	return fmt.Sprintf("is held to about %v on the disk %s, because %s", p.Use, p.Device, p.Cause) +
		phrase.If(p.Cached, ". It writes through the cache, so its cache is kept small too")
}

func (f *Figures) describe(observing bool) (d stats.Description) {
	d.Summary = "BE pods can be bounded"
	if observing {
		d.Summary = "the disks are only measured, in observe mode"
	}
	switch {
	case f.Use == nil:
		d.AddRow("Disk", "unknown")
	case len(f.Devices) == 0 && f.UnsafeKernel && f.V1:
		d.AddRow("Disk", "unknown: cgroup v1 may count nothing before a first limit, which is not safe on this kernel")
	case len(f.Devices) == 0:
		d.AddRow("Disk", "BE pods use none")
	}
	for _, device := range f.Devices {
		d.AddRow("Disk", device.describe(observing || f.UnsafeKernel))
	}
	for _, pod := range f.HeldBack {
		d.AddRow("Bounded", pod.ref().String()+" "+pod.String())
	}
	return d
}

func (d Device) describe(onlyMeasured bool) string {
	const precision = 10 * time.Microsecond
	hp := units.DiskRate{Bytes: d.HPRead + d.HPWrite, Ops: d.HPOps}
	be := units.DiskRate{Bytes: d.BERead + d.BEWrite, Ops: d.BEOps}
	usual := phrase.If(d.Usual > 0, fmt.Sprintf(" (usually %v)", d.Usual.Round(precision)))
	bound := fmt.Sprintf("bound %v", units.DiskRate{Bytes: d.BoundBytes, Ops: d.BoundOps})
	wanted := d.BoundOps > 0
	banned := d.Banned.Round(time.Second)
	return phrase.List(
		fmt.Sprintf("%s: HP %v, BE %v", d.Name, hp, be),
		phrase.If(d.Latency > 0, fmt.Sprintf("latency %v%s", d.Latency.Round(precision), usual)),
		phrase.If(wanted, phrase.If(onlyMeasured || d.Spared, "would ")+bound),
		phrase.If(d.Spared, "no bound without disk.removableDisks on this kernel"),
		phrase.If(wanted && d.Cached > 0 && !d.Spared, fmt.Sprintf("but not the %v of a backlog in the cache", d.Cached)),
		phrase.If(d.Banned > 0, fmt.Sprintf("no bound for %v: the last one made services wait longer", banned)))
}
