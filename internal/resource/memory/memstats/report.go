package memstats

import (
	"fmt"
	"slices"

	"gleaner.dev/gleaner/internal/phrase"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// The reasons of the Events on a pod.
const (
	KilledForMemory = "KilledForMemory"
	NotFreed        = "MemoryNotFreed"
)

// goLater follows the order of victims.
const goLater = "pods go by lowest priority, then by how far they are over the memory that they asked for, " +
	"then by least work lost. To go later, request the memory that it uses, or raise its priority"

var short = &stats.Withheld{Reason: stats.WithheldShortOfMemory, Why: "the node is short of memory"}

// Off is the report of a part that is switched off.
var Off = stats.Report{
	State: stats.Off,
	Conditions: []stats.Condition{{
		Reason: "MemoryProtectionOff", Severity: stats.Advice,
		Message: "memory.protect is off, so the kernel may kill a service for BE pods' memory",
		Fix:     "remove memory.protect from the config",
	}},
	Description: stats.Description{Rows: []stats.Row{{Label: "Memory", Text: "not protected"}}},
}

// Report judges the figures, which must not change afterwards.
func (f *Figures) Report(observing bool) stats.Report {
	report := stats.Report{
		State: stats.Working(observing), Figures: f, Room: f.room(), Shortfall: f.shortfall(),
		Describe: func(status *stats.Status) stats.Description { return f.describe(status, observing) },
	}
	// To observe, it is enough to measure.
	if f.Problem != "" && (!observing || f.Use == nil) {
		report.State = stats.Failed
		report.Conditions = append(report.Conditions, stats.Condition{
			Reason: "MemoryNotProtected", Severity: stats.Warning,
			Message: "memory is not fully protected: " + f.Problem, Fix: stats.SeeLog,
		})
	}
	if f.Use != nil && f.Use.Shortfall > 0 && !observing {
		report.Conditions = append(report.Conditions, f.shortage())
	}
	for _, kill := range f.NewKills {
		report.Conditions = append(report.Conditions, kill.Disruption().Condition)
	}
	for _, pod := range f.Pinned {
		report.Conditions = append(report.Conditions, pod.notFreed())
	}
	for _, kill := range f.LastKills {
		report.Kills = append(report.Kills,
			stats.Eviction{Namespace: kill.Namespace, Name: kill.Name, Time: kill.Time, Why: kill.Why})
	}
	return report
}

func (f *Figures) shortage() stats.Condition {
	if len(f.Victims) == 0 {
		return stats.Condition{
			Reason: "MemoryExhausted", Severity: stats.Advice,
			Message: "memory is short, and no BE pod is left to give any",
			Fix:     "give the node's services memory limits, or move one away",
		}
	}
	return stats.Condition{
		Reason: "MemoryShort", Severity: stats.Advice,
		Message: "memory is short, so BE pods are killed as soon as a service grows",
		Fix:     "move BE work away, or name its namespaces in eviction.namespaces",
	}
}

func (v Victim) ref() stats.PodRef {
	return stats.PodRef{Namespace: v.Namespace, Name: v.Name, UID: v.UID}
}

// Disruption words a kill for the pod's owner.
func (k Kill) Disruption() stats.Disruption {
	asked := "no memory"
	if k.Asked > 0 {
		asked = k.Asked.String()
	}
	message := fmt.Sprintf("this best-effort pod held %v, and was killed because %s. It had asked for %s",
		k.Held, k.Why, asked)
	return stats.Disruption{Time: k.Time, Condition: stats.Condition{
		Reason: KilledForMemory, Pod: k.ref(), Severity: stats.Info, Topic: stats.TopicKilled,
		Message: message, Fix: goLater, Event: &stats.EventRule{Once: true},
	}}
}

func (v Victim) notFreed() stats.Condition {
	return stats.Condition{
		Reason: NotFreed, Pod: v.ref(), Severity: stats.Warning, Topic: stats.TopicKilled,
		Message: fmt.Sprintf("the pod was killed for memory, but keeps %v in a tmpfs", v.Held),
		Fix:     "delete the pod: only that, or an eviction, frees a tmpfs", Event: &stats.EventRule{},
	}
}

// room remembers the peaks of the services' heap, and allows no more than there is now: memory that a service has
// just taken does not come back as CPU does. The services' cache is no peak, since it may prove to be unused.
func (f *Figures) room() stats.Room {
	room := stats.Room{Held: f.Held}
	// The node counts as short even if a kill has made room since the tick before.
	if f.Action == Close || f.Action == Killing {
		room.Short = short
	}
	if use := f.Use; use != nil {
		room.Tight = use.Tight
		room.BatchMemory = stats.Supply[units.Bytes]{
			Measured: use.Allocatable > 0, Size: use.Allocatable, Used: use.HPWorkingSet,
			Reclaimable: use.Heap, Allowed: use.Reclaimable,
		}
	}
	return room
}

func (f *Figures) shortfall() *stats.Shortfall {
	if !f.Evict || f.Use == nil {
		return nil
	}
	shortfall := &stats.Shortfall{Missing: int64(f.Use.Shortfall), Reason: KilledForMemory, Fix: goLater}
	for _, victim := range f.Victims {
		shortfall.Victims = append(shortfall.Victims, stats.Victim{
			UID: victim.UID, Frees: int64(victim.Held),
			Why:    fmt.Sprintf("it held %v, and the node stayed short of memory: %v", victim.Held, f.Use),
			Killed: slices.ContainsFunc(f.Pinned, func(pinned Victim) bool { return pinned.UID == victim.UID }),
		})
	}
	return shortfall
}

func (f *Figures) describe(status *stats.Status, observing bool) (d stats.Description) {
	use := f.Use
	if use == nil {
		d.AddRow("Memory", "unknown")
		return d
	}
	d.Summary = "there is headroom, and BE pods can be confined and killed"
	if observing {
		d.Summary = "memory is only measured, in observe mode"
	}
	d.AddColumn("HEADROOM", use.Headroom.String())
	d.AddRow("Memory", phrase.List(
		fmt.Sprintf("headroom %v of %v, minimum %v (HP %v, BE %v)",
			use.Headroom, use.Allocatable, use.Target, use.HPWorkingSet, use.BEWorkingSet),
		phrase.If(use.Shortfall > 0, "short by "+use.Shortfall.String()),
		phrase.If(f.Confined > 0, fmt.Sprintf("confined pods: %d", f.Confined)),
		phrase.If(f.Kills > 0, fmt.Sprintf("kills: %d", f.Kills)),
		phrase.If(observing && f.Action != None, "would "+string(f.Action))))
	if len(f.Victims) > 0 {
		next := f.Victims[0]
		d.AddRow("Next", fmt.Sprintf("%v would go first, and holds %v", next.ref(), next.Held))
	}
	for _, kill := range f.LastKills {
		age := phrase.Age(kill.Time, status.Time)
		d.AddRow("Killed", fmt.Sprintf("%v, which held %v, %s ago: %s", kill.ref(), kill.Held, age, kill.Why))
	}
	return d
}
