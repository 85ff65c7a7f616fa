package cluster

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gleaner.dev/gleaner/internal/resource/cpu/cpustats"
	"gleaner.dev/gleaner/internal/resource/cpu/policy"
	"gleaner.dev/gleaner/internal/resource/disk/diskstats"
	"gleaner.dev/gleaner/internal/resource/memory/memstats"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

const size = 10 * units.Core

// story makes the ticks of a node of ten cores, one a second, with a target of 95%.
type story struct {
	now    time.Time
	record stats.Record
	// mem and disk are nil while that part is off.
	mem  *memstats.Figures
	disk *diskstats.Figures
	pods []podtracker.Pod
}

func newStory() *story {
	return &story{
		now:    time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC),
		record: stats.Record{Mode: "enforce", CPU: stats.CPU{Target: 95, Size: size, Pool: size, Load: &stats.Load{HP: 20}}},
	}
}

func (s *story) Snapshot() podtracker.Snapshot { return podtracker.Snapshot{Pods: s.pods} }

func (s *story) load(hp, be units.Percent) { s.record.Load = &stats.Load{HP: hp, BE: be} }

func (s *story) slack(slack stats.Slack, band stats.Band) {
	s.record.Feedback = stats.Feedback{Source: stats.SLO, App: "shop/web", Slack: slack, Band: band}
}

// add starts a BE pod in the namespace "batch".
func (s *story) add(name string, use units.Millicores, edits ...func(*podtracker.Pod)) {
	pod := podtracker.Pod{
		Namespace: "batch", Name: name, UID: types.UID("uid-" + name), Class: podtracker.BE, Created: s.now,
		Containers: []podtracker.Container{{ID: "running"}},
	}
	for _, edit := range edits {
		edit(&pod)
	}
	s.pods = append(s.pods, pod)
	s.record.Pods = append(s.record.Pods, stats.Pod{Namespace: pod.Namespace, Name: name, Use: use})
}

func (s *story) remove(name string) {
	for i, pod := range s.pods {
		if pod.Name == name {
			s.pods, s.record.Pods = append(s.pods[:i:i], s.pods[i+1:]...), append(s.record.Pods[:i:i], s.record.Pods[i+1:]...)
			return
		}
	}
}

func (s *story) tick() tick {
	s.now = s.now.Add(time.Second)
	record := s.record
	record.Time = s.now
	policy.Summarize(&record.CPU, time.Second)
	f := record.Feedback
	record.Verdict = stats.Verdict{
		Source: f.Source, Band: f.Band, App: f.App, Slack: f.Slack, NotTheCause: f.NotTheCause, NeverMet: f.NeverMet,
	}
	observing := record.Mode == "observe"
	if s.mem != nil {
		record.Add(s.mem.Report(observing))
	}
	record.Add(cpustats.Report(&stats.CPUFigures{CPU: record.CPU}, observing))
	if s.disk != nil {
		record.Add(s.disk.Report(observing))
	}
	return tick{Record: &record, elapsed: time.Second}
}

// play hands each tick of a span to step.
func (s *story) play(span time.Duration, step func(tick)) {
	for range span / time.Second {
		step(s.tick())
	}
}
