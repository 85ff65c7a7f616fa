package bench

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/bench/memory"
	"gleaner.dev/gleaner/test/rig"
)

const (
	largeMemory = 16 * units.GiB
	largePods   = 150
	// nearTheLine leaves less than the target, and more than the half of it at which pods are killed.
	nearTheLine units.Percent = 90
	// Each pod streams a file that is larger than its room, for gapSpan.
	streamedByEach = 512 * units.MiB
	gapSpan        = time.Minute
	longestGap     = 20 * time.Millisecond
)

var largeCases = []memory.Case{
	{Pods: largePods}, {Pods: largePods, Rate: 400 * units.MiB}, {Pods: largePods, Huge: true}, {Pods: largePods, Busy: true},
}

// LargeMemory is what became of a large node that ran out of memory under Gleaner.
type LargeMemory struct {
	Allocatable units.Bytes `json:"allocatable"`
	Target      units.Bytes `json:"target"`
	// Growth has the trials of each of largeCases.
	Growth [][]memory.Trial `json:"growth"`
	// Gaps has the longest time between two looks in each second, in milliseconds and in order of length.
	// Meanwhile Confined pods had a bound, and Lost were killed.
	Gaps     []float64 `json:"gapsMilliseconds"`
	Confined int       `json:"confined"`
	Lost     int64     `json:"lost"`
}

func measureLargeMemory(r *rig.Rig, trials int) *LargeMemory {
	m := &LargeMemory{Allocatable: r.LimitPods(largeMemory)}
	agent := r.Deploy()
	m.Target = agent.Status().Memory.Use.Target
	stage := memory.NewStage(r, m.Allocatable)
	stage.Shape = func(s rig.Spec) { s.OnDisk() }
	m.measureGaps(r, agent, stage)
	for _, c := range largeCases {
		m.Growth = append(m.Growth, growthTrials(r, stage, c, trials))
	}
	stage.Clear()
	return m
}

// measureGaps has a service take the node below the target, while every BE pod reads flat out.
func (m *LargeMemory) measureGaps(r *rig.Rig, agent *rig.Agent, stage *memory.Stage) {
	stage.Fill(largeCases[0])
	killsBefore := agent.Status().Memory.Kills
	r.Must(stage.Service.Hold(agent.Status().Memory.Use.Headroom-m.Allocatable.Share(100-nearTheLine), 50*units.MiB))
	for _, h := range stage.BE { // They wait for each other, or the last would take minutes to get its order.
		r.Must(h.Stream(rig.DiskDir+"/"+h.Name, streamedByEach))
		h.Signal("STOP")
	}
	signalAll := func(signal string) {
		for _, h := range stage.BE {
			if stage.Alive(h) {
				r.SignalCgroup(h.Dir, signal)
			}
		}
	}
	signalAll("CONT")
	began := time.Now()
	time.Sleep(gapSpan)
	ended := time.Now()
	status := agent.Status().Memory
	m.Confined, m.Lost = status.Confined, status.Kills-killsBefore
	signalAll("KILL")

	r.Eventually("InfluxDB has the gaps", func() error {
		rows, err := r.Influx(r.Ctx, fmt.Sprintf("SELECT longest_gap_ms FROM memory WHERE time > %d AND time < %d", began.UnixNano(), ended.UnixNano()))
		r.Must(err)
		m.Gaps = nil
		for _, row := range rows {
			gap, err := strconv.ParseFloat(row["longest_gap_ms"], 64)
			r.Must(err)
			m.Gaps = append(m.Gaps, gap)
		}
		return rig.Want(len(m.Gaps) >= int(gapSpan.Seconds())*9/10, "it has %d", len(m.Gaps))
	})
	slices.Sort(m.Gaps)
	r.Logf("with %d pods confined and %d lost, the gaps are %v ms", m.Confined, m.Lost, m.Gaps)
	r.ClearDisk()
}

func largeMemoryTables(t *tables, m *LargeMemory) {
	t.header(append([]string{"On " + m.Allocatable.String() + ", a service grows"}, trialColumns...)...)
	for i, c := range largeCases {
		t.row(append([]string{c.String()}, trialCells(m.Growth[i])...)...)
	}
	t.header("Near the line", "Pods confined", "Pods lost", "Each second's longest gap between looks, ms")
	t.row(fmt.Sprintf("%d BE pods stream", largePods), fmt.Sprint(m.Confined), fmt.Sprint(m.Lost), spreadOf(m.Gaps).String())
}

func (m *LargeMemory) verdicts() []Verdict {
	const subject = "large memory"
	trials := slices.Concat(m.Growth...)
	survived, text := survivors(trials)
	worst := slices.Max(m.Gaps)
	return []Verdict{
		{subject, "no growing service is killed or evicted", text + " survive", metIf(survived == len(trials))},
		{subject, "no BE pod is killed while nothing grows", fmt.Sprint(m.Lost), metIf(m.Lost == 0)},
		{subject, fmt.Sprint("looks are at most ", longestGap, " apart"), short(worst) + " ms", metIf(worst <= inMilliseconds(longestGap))},
	}
}
