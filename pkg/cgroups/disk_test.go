package cgroups

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"gleaner.dev/gleaner/pkg/units"
)

func TestDiskFilesOfBothVersions(t *testing.T) {
	for version, files := range map[Version]map[string]string{
		V1: {
			"blkio/blkio.throttle.io_service_bytes_recursive": "8:0 Read 100\n8:0 Write 200\n8:0 Sync 300\n" +
				"8:0 Discard 9\n8:0 Total 309\n253:12 Read 5\nTotal 314\n",
			"blkio/blkio.throttle.io_serviced_recursive": "8:0 Read 1\n8:0 Write 2\n8:0 Async 0\n8:0 Total 3\n" +
				"253:12 Read 7\nTotal 10\n",
			"blkio/blkio.throttle.read_bps_device": "", "blkio/blkio.throttle.write_bps_device": "8:0 4096\n",
			"blkio/blkio.throttle.read_iops_device": "253:12 50\n", "blkio/blkio.throttle.write_iops_device": "",
		},
		V2: {
			"io.stat": "7:0 \n7:1 8:0 rbytes=100 wbytes=200 rios=1 wios=2 dbytes=9 dios=1 cost.vrate=100.00 depth=max\n" +
				"253:12 rbytes=5 wbytes=0 rios=7 wios=0\n",
			"io.max": "8:0 rbps=max wbps=4096 riops=max wiops=max\n253:12 rbps=max wbps=max riops=50 wiops=max\n",
		},
	} {
		tree := &Tree{Version: version, root: t.TempDir()}
		for name, text := range files {
			path := filepath.Join(tree.root, name)
			if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil || os.WriteFile(path, []byte(text), 0o600) != nil {
				t.Fatal(path, err)
			}
		}
		group := tree.group("")
		uses, err := group.DiskUse()
		wantUses := map[Device]DiskUse{"8:0": {100, 200, 1, 2}, "253:12": {Read: 5, Reads: 7}}
		if err != nil || !maps.Equal(uses, wantUses) {
			t.Errorf("%s: got %v and %v", version, uses, err)
		}
		if err := group.PrepareDisk("8:0"); err != nil {
			t.Error(err)
		}
		limits, err := group.DiskLimits()
		want := map[Device]units.DiskRates{
			"8:0": {Write: units.DiskRate{Bytes: 4096}}, "253:12": {Read: units.DiskRate{Ops: 50}},
		}
		if err != nil || !maps.Equal(limits, want) {
			t.Errorf("%s: got %v and %v", version, limits, err)
		}
		group.Close()
	}
}

func TestEveryCgroupBelowAPodNeedsALimitOnV1(t *testing.T) {
	pod := (&Tree{Version: V1, root: t.TempDir()}).group("pod")
	if paths, err := pod.DiskLimited(); err != nil || len(paths) > 0 {
		t.Errorf("a pod that has gone has %v and %v", paths, err)
	}
	expect := func(want ...string) {
		t.Helper()
		for _, path := range want {
			put(t, "", pod.DirOf(BlkIO), path, "tasks")
		}
		paths, err := pod.DiskLimited()
		if err != nil || !slices.Equal(slices.Sorted(slices.Values(paths)), want) {
			t.Errorf("got %v and %v, want %v", paths, err, want)
		}
	}
	expect("app", "app/docker", "sandbox")
	expect("app", "app/docker", "sandbox")
	expect("app", "app/docker", "app/docker/inner", "sandbox")
	if err := os.RemoveAll(pod.DirOf(BlkIO) + "/sandbox"); err != nil {
		t.Fatal(err)
	}
	expect("app", "app/docker", "app/docker/inner", "restarted")
}
