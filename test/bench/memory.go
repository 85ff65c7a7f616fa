package bench

import (
	"fmt"
	"slices"
	"time"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/bench/memory"
	"gleaner.dev/gleaner/test/rig"
	"gleaner.dev/gleaner/test/workload/report"
)

const (
	podsMemory = 3 * units.GiB
	// kubeletLook is more than the time between the kubelet's looks for pods to evict.
	kubeletLook = 12 * time.Second
	cachePairs  = 12
	cacheTurn   = 4 * time.Second
	cacheBound  = 1.5
)

// Memory is what became of a node that ran out of memory, under Gleaner and under plain Kubernetes.
type Memory struct {
	Allocatable units.Bytes `json:"allocatable"`
	// Target is the headroom that Gleaner kept.
	Target  units.Bytes `json:"target"`
	Gleaner MemorySide  `json:"gleaner"`
	Plain   MemorySide  `json:"plain"`
}

// MemorySide is the results of one of the two.
type MemorySide struct {
	// Growth has the trials of each of [memory.Cases].
	Growth [][]memory.Trial `json:"growth"`
	Calms  []memory.Calm    `json:"calms"`
	// Kept is the least of a service's cache that was in memory beside a streamer.
	// P50 and P99 are its latency there, over that alone.
	Kept units.Percent `json:"keptPercent"`
	P50  Ratio         `json:"p50"`
	P99  Ratio         `json:"p99"`
}

// measureMemory gives plain Kubernetes one trial of each case, since there the kernel decides by a formula.
func measureMemory(r *rig.Rig, trials int) *Memory {
	m := &Memory{Allocatable: r.LimitPods(podsMemory)}
	stage := memory.NewStage(r, m.Allocatable)
	play := func(side *MemorySide, trials int) {
		stage.Shape = func(s rig.Spec) { s.OnDisk() }
		side.Calms = stage.Calms(kubeletLook)
		r.Logf("%+v", side.Calms)
		for _, c := range memory.Cases() {
			side.Growth = append(side.Growth, growthTrials(r, stage, c, trials))
		}
		stage.Clear()
	}
	agent := r.Deploy()
	m.Target = agent.Status().Memory.Use.Target
	play(&m.Gleaner, trials)

	// A cache that is lost does not come back between turns, so plain Kubernetes is held against the same turns alone.
	takenBefore := agent.Status().Memory.CacheTaken
	cache := memory.NewCacheStage(r, m.Allocatable, m.Allocatable/3, 0)
	var alone []report.Latency
	beside := func(side *MemorySide, before func(), kept func() units.Percent) {
		var p50s, p99s []float64
		side.Kept = 100
		for i := range cachePairs {
			before()
			latency := cache.Load(cacheTurn)
			p50s = append(p50s, float64(latency.P50)/float64(alone[i].P50))
			p99s = append(p99s, float64(latency.P99)/float64(alone[i].P99))
			side.Kept = min(side.Kept, kept())
		}
		side.P50, side.P99 = meanOf(p50s), meanOf(p99s)
	}
	taken := func() units.Bytes { return units.Bytes(agent.Metrics().Of("memory_cache_taken_bytes_total")) }
	hits := r.LimitHits()
	cache.Stream()
	beside(&m.Gleaner, func() {
		cache.Streamer.Signal("STOP")
		alone = append(alone, cache.Load(cacheTurn))
		cache.Streamer.Signal("CONT")
	}, func() units.Percent { return cache.KeptFrom(hits, taken()-takenBefore) })
	r.Undeploy()
	beside(&m.Plain, func() {}, cache.Kept)
	cache.Clear()
	play(&m.Plain, 1)
	return m
}

// growthTrials has the service stay large after its first growth, until the kubelet has looked.
func growthTrials(r *rig.Rig, stage *memory.Stage, c memory.Case, trials int) (done []memory.Trial) {
	stay := kubeletLook
	for i := range trials {
		stage.Fill(c)
		done = append(done, stage.Grow(stay))
		r.Logf("%v: %+v", c, done[i])
		stay = time.Second
	}
	return done
}

// excess is what BE work lost beyond what was needed, the headroom and one pod.
func (m *Memory) excess(t memory.Trial) units.Bytes { return t.Lost - t.Needed - m.Target - t.Pod }

func survivors(trials []memory.Trial) (survived int, text string) {
	for _, t := range trials {
		if t.Survived {
			survived++
		}
	}
	return survived, fmt.Sprintf("%d of %d", survived, len(trials))
}

// trialColumns are the headers of trialCells.
var trialColumns = []string{"Survives, Gleaner", "MiB/s reached", "MiB needed", "MiB that BE lost", "Least MiB free"}

func trialCells(trials []memory.Trial) []string {
	inMiB := func(of func(memory.Trial) units.Bytes) string {
		return spreadOver(trials, func(t memory.Trial) float64 { return float64(of(t) / units.MiB) }).String()
	}
	_, survived := survivors(trials)
	return []string{
		survived,
		inMiB(func(t memory.Trial) units.Bytes { return t.Rate }),
		inMiB(func(t memory.Trial) units.Bytes { return t.Needed }),
		inMiB(func(t memory.Trial) units.Bytes { return t.Lost }), inMiB(func(t memory.Trial) units.Bytes { return t.Least }),
	}
}

func memoryTables(t *tables, m *Memory) {
	t.header(append([]string{"A service grows", "Survives, plain"}, trialColumns...)...)
	for i, c := range memory.Cases() {
		_, plain := survivors(m.Plain.Growth[i])
		t.row(append([]string{c.String(), plain}, trialCells(m.Gleaner.Growth[i])...)...)
	}
	t.header("Nothing is short", "BE holds", "In use, with cache", "BE pods lost, plain", "BE pods lost, Gleaner")
	for i, c := range m.Gleaner.Calms {
		t.row(c.Name, fmt.Sprintf("%.0f%%", c.Held), fmt.Sprintf("%.0f%%", c.Used),
			fmt.Sprint(m.Plain.Calms[i].Lost), fmt.Sprintf("%d of %d", c.Lost, c.Pods))
	}
	t.header("Beside a streamer", "Least cache kept", "p50 over alone", "p99 over alone")
	t.row("plain", fmt.Sprintf("%.0f%%", m.Plain.Kept), m.Plain.P50.String(), m.Plain.P99.String())
	t.row("gleaner", fmt.Sprintf("%.0f%%", m.Gleaner.Kept), m.Gleaner.P50.String(), m.Gleaner.P99.String())
}

func (m *Memory) verdicts(confidence Confidence) []Verdict {
	const subject = "memory"
	g := m.Gleaner
	var trials, huge []memory.Trial
	for i, c := range memory.Cases() {
		if c.Huge {
			huge = append(huge, g.Growth[i]...)
		} else {
			trials = append(trials, g.Growth[i]...)
		}
	}
	survival := func(target string, trials []memory.Trial) Verdict {
		survived, text := survivors(trials)
		return Verdict{subject, target, text + " survive", metIf(survived == len(trials))}
	}
	worst, lost := m.excess(trials[0]), 0
	for _, t := range slices.Concat(g.Growth...) {
		worst = max(worst, m.excess(t))
	}
	for _, c := range g.Calms {
		lost += c.Lost
	}
	return []Verdict{
		survival("no growing service is killed or evicted", trials),
		survival("nor is one that faults in huge pages", huge),
		{subject, "BE work loses at most the need, the headroom and one pod",
			fmt.Sprintf("%v more at worst", worst), metIf(worst <= 0)},
		{subject, fmt.Sprintf("BE work fills %v", memory.Filled),
			fmt.Sprintf("%.1f%%", g.Calms[0].Held), metIf(g.Calms[0].Held >= memory.Filled && g.Calms[0].Lost == 0)},
		{subject, "no BE pod is killed while nothing is short", fmt.Sprint(lost), metIf(lost == 0)},
		{subject, "a service keeps its cache beside a streamer", fmt.Sprintf("%.0f%%", g.Kept), metIf(g.Kept >= 99)},
		{subject, fmt.Sprintf("its p99 stays within %v ×", cacheBound),
			g.P99.String() + " ×", g.P99.atMost(cacheBound, confidence)},
	}
}
