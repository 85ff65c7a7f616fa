package config

import (
	"strings"
	"testing"

	"gleaner.dev/gleaner/internal/resource/disk"
)

func TestBlkioKeysAreConvertedAndNeverApplied(t *testing.T) {
	for section, c := range map[string]struct{ ours, warning string }{
		`{block_dev: "202:0", max_rd_iops: 1500, max_wr_iops: 1200.0, ` +
			`disabled: false, blkio_period: 2, write_metrics: true}`: {
			`disk: {device: "202:0", maxReadIOPS: 1500, maxWriteIOPS: 1200}`, "to adopt it"},
		`{disabled: true, max_rd_iops: "900"}`: {"disk: {protect: false, maxReadIOPS: 900}", "to adopt it"},
		`{max_rd_iops: lots, max_wr_iops: 50}`: {"disk: {maxWriteIOPS: 50}",
			`line 1: blkio_controller.max_rd_iops cannot be converted: "lots"`},
		`{disabled: perhaps, block_dev: [1], x: {}}`: {"{}", "nothing in it to adopt"},
		`[7]`: {"{}", "nothing in it to adopt"},
	} {
		got, want := parse(t, "blkio_controller: "+section), parse(t, c.ours)
		converted := parse(t, got.Converted())
		if diskOf(converted) != diskOf(want) ||
			diskOf(got) != disk.DefaultSettings() ||
			!strings.Contains(strings.Join(got.Warnings, "\n"), c.warning) {
			t.Errorf("%s: in force is %+v, converted %+v, with %q", section, diskOf(got), diskOf(converted), got.Warnings)
		}
	}
	got := parse(t, "blkio_controller: {max_rd_iops: 1500, disabled: true}\ndisk: {maxReadIOPS: 20, protect: true}")
	if got.Converted() != got.String() {
		t.Errorf("Gleaner's own keys lose to %+v", got.converted)
	}
}

func TestAnAmbiguousDiskKeyIsRefused(t *testing.T) {
	for _, text := range []string{
		"maxReadIOPS: 1.500", "maxReadIOPS: 1,500", "maxWriteIOPS: 3k", "maxWriteIOPS: 0", "device: /dev/mapper/data",
		"device: ../x", "device: 8:0:1",
	} {
		key, _, _ := strings.Cut(text, ":")
		_, err := Parse([]byte("disk:\n  " + text))
		if err == nil ||
			!strings.Contains(err.Error(), "line 2: disk."+key+": ") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestTheRetiredKeyForCachedWritesLoads(t *testing.T) {
	for _, text := range []string{"disk: {cachedWrites: true}", "disk.cachedWrites: no", "disk:\n  cachedWrites:"} {
		got := parse(t, text)
		warned := len(got.Warnings) == 1 && strings.Contains(got.Warnings[0], "disk.cachedWrites has no effect")
		if !warned || got.String() != new(Default()).String() {
			t.Errorf("%s: got %v, with %q", text, got, got.Warnings)
		}
	}
}
