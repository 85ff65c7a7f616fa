package agent

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
)

func TestTheMeterWaitsOnlyWithoutARecentSample(t *testing.T) {
	root, id := t.TempDir(), strings.Repeat("a", 64)
	dir := filepath.Join(root, "kubepods", "pod1", id)
	write := func(path, text string) {
		if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	write(filepath.Join(root, "cgroup.controllers"), "cpu")
	write(filepath.Join(dir, "cpu.max"), "30000 100000")
	tree, err := cgroups.Open(root)
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		// The container uses a quarter of a CPU, and is throttled in one period of five.
		m := &meter{tree: tree, snapshot: func() podtracker.Snapshot {
			ms := time.Since(start).Milliseconds()
			write(
				filepath.Join(dir, "cpu.stat"),
				fmt.Sprintf("usage_usec %d\nnr_periods %d\nnr_throttled %d\n", 250*ms, ms/100, ms/500),
			)
			return podtracker.Snapshot{Pods: []podtracker.Pod{
				{
					Name:       "web",
					CgroupID:   "1",
					QoS:        "Guaranteed",
					Containers: []podtracker.Container{{Name: "main", ID: id}, {Name: "gone", ID: "b"}},
				},
			}}
		}}
		want := []stats.MeasuredContainer{{Name: "main", Use: 250, Quota: 300, Throttled: 20}}
		for _, step := range []struct{ pause, wait time.Duration }{
			{0, leastWindow}, {0, 0}, {2 * time.Second, 0}, {time.Minute, leastWindow},
		} {
			time.Sleep(step.pause)
			asked := time.Now()
			if pods := m.measure(
				t.Context(),
			); len(pods) != 1 || !slices.Equal(pods[0].Containers, want) ||
				time.Since(asked) != step.wait {
				t.Errorf("after %v: got %+v in %v", step.pause, pods, time.Since(asked))
			}
		}
	})
}
