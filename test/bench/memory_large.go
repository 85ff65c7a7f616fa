package bench

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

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
	{Pods: largePods},
	{Pods: largePods, Rate: 400 * units.MiB},
	{Pods: largePods, Huge: true},
	{Pods: largePods, Busy: true},
}

// LargeMemory is what became of a large node that ran out of memory under Gleaner.
type LargeMemory struct {
	Allocatable units.Bytes `json:"allocatable"`
	Target      units.Bytes `json:"target"`
	// Growth has the trials of each of largeCases.
	Growth [][]memory.Trial `json:"growth"`
	Crowds []Crowd          `json:"crowds"`
}

// Crowd is a minute in which every BE pod reads flat out, on a node that is below its target.
type Crowd struct {
	QoS corev1.PodQOSClass `json:"qos"`
	// Gaps has the longest time between two looks in each second, in milliseconds and in order of length.
	Gaps []float64 `json:"gapsMilliseconds"`
	// Confined pods had a bound in the end, and Lost were killed.
	Confined int   `json:"confined"`
	Lost     int64 `json:"lost"`
}

func measureLargeMemory(r *rig.Rig, trials int) *LargeMemory {
	m := &LargeMemory{Allocatable: r.LimitPods(largeMemory)}
	agent := r.Deploy()
	m.Target = agent.Status().Memory.Use.Target
	stage := memory.NewStage(r, m.Allocatable)
	// Burstable pods share a cgroup with the agent, where the idle weights of so many add up to more than its own.
	stage.Shape = func(s rig.Spec) { s.OnDisk().Main().Resources = corev1.ResourceRequirements{} }
	m.Crowds = append(m.Crowds, measureCrowd(r, agent, stage))
	stage.Shape = func(s rig.Spec) { s.OnDisk() }
	m.Crowds = append(m.Crowds, measureCrowd(r, agent, stage))
	for _, c := range largeCases {
		m.Growth = append(m.Growth, growthTrials(r, stage, c, trials))
	}
	stage.Clear()
	return m
}

// measureCrowd leaves every BE pod dead.
func measureCrowd(r *rig.Rig, agent *rig.Agent, stage *memory.Stage) (c Crowd) {
	stage.Fill(largeCases[0])
	c.QoS = stage.BE[0].Object().Status.QOSClass
	killsBefore := agent.Status().Memory.Kills
	r.Must(stage.Service.Hold(agent.Status().Memory.Use.Headroom-stage.Allocatable.Share(100-nearTheLine), 50*units.MiB))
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
	c.Confined, c.Lost = status.Confined, status.Kills-killsBefore
	signalAll("KILL")

	r.Eventually("InfluxDB has the gaps", func() error {
		const query = "SELECT longest_gap_ms FROM memory WHERE time > %d AND time < %d"
		rows, err := r.Influx(r.Ctx, fmt.Sprintf(query, began.UnixNano(), ended.UnixNano()))
		r.Must(err)
		c.Gaps = nil
		for _, row := range rows {
			gap, err := strconv.ParseFloat(row["longest_gap_ms"], 64)
			r.Must(err)
			c.Gaps = append(c.Gaps, gap)
		}
		return rig.Want(len(c.Gaps) >= int(gapSpan.Seconds())*9/10, "it has %d", len(c.Gaps))
	})
	slices.Sort(c.Gaps)
	r.Logf("%s: with %d pods confined and %d lost, the gaps are %v ms", c.QoS, c.Confined, c.Lost, c.Gaps)
	r.ClearDisk()
	return c
}

func largeMemoryTables(t *tables, m *LargeMemory) {
	t.header(append([]string{"On " + m.Allocatable.String() + ", a service grows"}, trialColumns...)...)
	for i, c := range largeCases {
		t.row(append([]string{c.String()}, trialCells(m.Growth[i])...)...)
	}
	t.header("Near the line", "Pods confined", "Pods lost", "Each second's longest gap between looks, ms")
	for _, c := range m.Crowds {
		title := fmt.Sprintf("%d %s pods stream", largePods, c.QoS)
		t.row(title, fmt.Sprint(c.Confined), fmt.Sprint(c.Lost), spreadOf(c.Gaps).String())
	}
}

func (m *LargeMemory) verdicts() []Verdict {
	const subject = "large memory"
	trials := slices.Concat(m.Growth...)
	survived, text := survivors(trials)
	verdicts := []Verdict{
		{subject, "no growing service is killed or evicted", text + " survive", metIf(survived == len(trials))},
	}
	for _, c := range m.Crowds {
		worst, beside := slices.Max(c.Gaps), fmt.Sprint("beside ", c.QoS, " pods, ")
		verdicts = append(verdicts,
			Verdict{subject, beside + "none is killed while nothing grows", fmt.Sprint(c.Lost), metIf(c.Lost == 0)},
			Verdict{subject, fmt.Sprint(beside, "looks are at most ", longestGap, " apart"),
				short(worst) + " ms", metIf(worst <= inMilliseconds(longestGap))})
	}
	return verdicts
}
