package cgroups

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"gleaner.dev/gleaner/pkg/units"
)

func followed(t *testing.T, g *Group) *Journal {
	j, err := NewJournal()
	must(t, err)
	t.Cleanup(j.Close)
	must(t, j.Follow(g))
	return j
}

func wantWeight(t *testing.T, g *Group, when string, want Weight) {
	t.Helper()
	if got, err := g.Weight(); err != nil || got != want {
		t.Errorf("%s the weight is %d (%v), want %d", when, got, err, want)
	}
}

func TestAFollowedGroupReadsOnlyAfterAWrite(t *testing.T) {
	g := groupWith(t, V2, map[string]string{"cpu.weight": "1"})
	j := followed(t, g)
	wantWeight(t, g, "at first", 1)
	put(t, "2", g.Dir(), "cpu.weight")
	wantWeight(t, g, "before a sync", 1)
	j.Sync()
	wantWeight(t, g, "after a sync", 2)
	must(t, g.SetWeight(3))
	wantWeight(t, g, "after its own write", 3)
}

func TestDiskLimitsOnV1AreReadAndWrittenOnlyWhereTheyChange(t *testing.T) {
	g := (&Tree{Version: V1, root: t.TempDir()}).group("pod")
	for _, name := range v1Limits {
		put(t, "8:0 100", g.DirOf(BlkIO), name)
	}
	j, err := NewJournal()
	must(t, err)
	defer j.Close()
	must(t, j.FollowDisk(g))
	read := func(when string, want units.Throughput) units.DiskRates {
		all, err := g.DiskLimits()
		if err != nil || all["8:0"].Read.Bytes != want {
			t.Errorf("%s the limits are %v (%v)", when, all, err)
		}
		return all["8:0"]
	}
	read("at first", 100)
	put(t, "8:0 200", g.DirOf(BlkIO), v1Limits[0])
	read("before a sync", 100)
	j.Sync()
	limits := read("after a sync", 200)

	must(t, os.Remove(g.file(BlkIO, v1Limits[1]))) // A write to it would fail.
	limits.Read.Bytes = 300
	must(t, g.SetDiskLimits("8:0", limits))
	put(t, "8:0 100", g.DirOf(BlkIO), v1Limits[1])
	read("after its own write", 300)
}

func TestAGroupThatIsNoLongerFollowedReadsEveryTime(t *testing.T) {
	for name, end := range map[string]func(*Journal, *Group){
		"the journal is closed":   func(j *Journal, _ *Group) { j.Close() },
		"the group is closed":     func(_ *Journal, g *Group) { g.Close() },
		"another takes its place": func(j *Journal, g *Group) { must(t, j.Follow(g.tree.group(g.path))) },
		"the kernel ends the watch": func(j *Journal, g *Group) {
			j.queue.remove(g.watch)
			j.Sync()
		},
	} {
		g := groupWith(t, V2, map[string]string{"cpu.weight": "1"})
		j := followed(t, g)
		wantWeight(t, g, "at first", 1)
		end(j, g)
		for _, weight := range []Weight{2, 3} {
			put(t, strconv.Itoa(int(weight)), g.Dir(), "cpu.weight")
			wantWeight(t, g, "once "+name, weight)
		}
	}
}

func TestAWriteThatOverflowsTheQueueIsNotMissed(t *testing.T) {
	text, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	must(t, err)
	room, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || room > 1<<17 {
		t.Skipf("the kernel queues %q events", text)
	}
	quiet := groupWith(t, V2, map[string]string{"cpu.weight": "1"})
	noisy := groupWith(t, V2, map[string]string{"a": "", "b": ""})
	j := followed(t, quiet)
	must(t, j.Follow(noisy))
	wantWeight(t, quiet, "at first", 1)
	var files []*os.File // Two, as the kernel merges an event with an equal one before it.
	for _, name := range []string{"a", "b"} {
		file, err := os.OpenFile(filepath.Join(noisy.Dir(), name), os.O_WRONLY, 0)
		must(t, err)
		t.Cleanup(func() { must(t, file.Close()) })
		files = append(files, file)
	}
	for i := range room + 1 {
		_, err := files[i%2].WriteString("x")
		must(t, err)
	}
	put(t, "2", quiet.Dir(), "cpu.weight")
	j.Sync()
	wantWeight(t, quiet, "after the overflow", 2)
}

func TestFollowingAGroupThatHasGone(t *testing.T) {
	g := groupWith(t, V2, map[string]string{"cpu.weight": "1"})
	if err := followed(t, g).Follow(g.tree.group("gone")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}
