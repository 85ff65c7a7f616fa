package stats

import (
	"testing"
	"time"
)

func TestReclaimedTimeLeavesOutObserveMode(t *testing.T) {
	var total reclaimed
	r := sampleRecord(0) // BE pods use one core.
	r.Elapsed = 1500 * time.Millisecond
	for mode, want := range map[string]string{"enforce": "1.5", "suppress": "1.5", "observe": "0"} {
		r.Mode = mode
		total.add(r)
		if _, fields := parseLine(t, r.tickLine()); fields["reclaimed_cpu_seconds"] != want {
			t.Errorf("in %s mode it wrote %q, not %s", mode, fields["reclaimed_cpu_seconds"], want)
		}
	}
	r.Mode, r.Load = "enforce", nil
	if total.add(r); total.seconds() != 3 {
		t.Errorf("it counted %v seconds, not 3", total.seconds())
	}
}
