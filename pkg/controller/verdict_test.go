package controller_test

import (
	"context"
	"os"
	"slices"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"gleaner.dev/gleaner/internal/inventory"
	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/verdict"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/stats"
)

// listener is a part that only keeps the verdicts that it is given.
type listener struct {
	resource.Part
	heard []verdict.Verdict
}

func (l *listener) open(resource.Host, resource.Node) (resource.Part, error) { return l, nil }

func (*listener) Start(context.Context, resource.Tick) {}
func (*listener) Sync([]*inventory.Pod, time.Time)     {}
func (*listener) Stop(time.Time)                       {}
func (*listener) Close()                               {}

func (l *listener) Tick(tick resource.Tick) stats.Report {
	l.heard = append(l.heard, tick.Verdict)
	return stats.Report{}
}

type opener = func(resource.Host, resource.Node) (resource.Part, error)

// emptyNode makes plain files that stand in for /sys/fs/cgroup.
func emptyNode(t *testing.T) (string, *cgroups.Tree) {
	dir := t.TempDir()
	check(os.CopyFS(dir, fstest.MapFS{
		"cgroup.controllers":  {},
		"kubepods/cpu.idle":   {Data: []byte("0")},
		"kubepods/cpu.weight": {Data: []byte("39")},
	}))
	tree, err := cgroups.Open(dir)
	check(err)
	return dir, tree
}

// hearSlacks runs a loop for one tick at each slack, and returns the verdicts of its records.
func hearSlacks(t *testing.T, slacks []stats.Slack, parts ...opener) (recorded []stats.Verdict) {
	dir, tree := emptyNode(t)
	var descriptors []resource.Descriptor
	for _, open := range parts {
		descriptors = append(descriptors, resource.Descriptor{Open: open})
	}
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		c, err := controller.Open(ctx, controller.Config{
			StateDir: dir, Cgroups: tree, Poll: true, Pods: oneJob{}, Parts: descriptors,
			Settings: controller.DefaultSettings,
			Signal: func(time.Time) verdict.Signal {
				slack := slacks[len(recorded)]
				return verdict.Signal{Source: stats.SLO, Known: true, App: "web", Slack: slack, Window: time.Second}
			},
			Report: func(record *stats.Record) {
				recorded = append(recorded, record.Verdict)
				if len(recorded) == len(slacks) {
					stop()
				}
			},
		})
		check(err)
		defer c.Close()
		c.Run(ctx)
	})
	return recorded
}

func TestEveryPartGetsTheSameVerdictInAnyOrderAndWithoutCPU(t *testing.T) {
	slacks := []stats.Slack{0.5, 0.25, 0.1, -0.2, -1, 0.5}
	bands := []stats.Band{stats.Growing, stats.Holding, stats.Shrinking, stats.AtMinimum, stats.Disabled, stats.Growing}
	var before, after, alone listener
	recorded := hearSlacks(t, slacks, before.open, openCPU, after.open)
	hearSlacks(t, slacks, alone.open)

	for i, band := range bands {
		if before.heard[i].Band != band || before.heard[i].Verdict != recorded[i] {
			t.Errorf("at a slack of %v a part got %+v, and the record %+v: want the band %s in both",
				slacks[i], before.heard[i], recorded[i], band)
		}
	}
	if !slices.Equal(before.heard, after.heard) {
		t.Errorf("a part before CPU got %+v, and one after it %+v", before.heard, after.heard)
	}
	if !slices.Equal(before.heard, alone.heard) {
		t.Errorf("a part beside CPU got %+v, and one without it %+v", before.heard, alone.heard)
	}
}

func TestBEWorkIsNotTheCauseOnlyIfAPartHasHeldItAtItsMinimum(t *testing.T) {
	missedForAMinute := slices.Repeat([]stats.Slack{-1}, 60)
	other := new(listener).open
	for name, c := range map[string]struct {
		parts       []opener
		notTheCause bool
	}{
		"CPU first": {[]opener{openCPU, other}, true},
		"CPU last":  {[]opener{other, openCPU}, true},
		"no CPU":    {[]opener{other}, false},
	} {
		recorded := hearSlacks(t, missedForAMinute, c.parts...)
		if last := recorded[len(recorded)-1]; last.NotTheCause != c.notTheCause {
			t.Errorf("%s: the verdict is %+v", name, last)
		}
	}
}
