package bench

import (
	"context"
	"os"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/cpu"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/node/nodetest"
	"gleaner.dev/gleaner/test/rig"
)

// The test holds the benchmark to measuring the right things. It judges no speed.
func TestEachContenderIsMeasuredAndLeavesNothing(t *testing.T) {
	r := rig.New(context.Background(), t, nodetest.Start(t, node.Options{Progress: os.Stderr}))
	besteffort := r.QoSDir(corev1.PodQOSBestEffort)
	outside, err := ParseOutside("litter@1s=sh -c 'echo 5000 >" + besteffort + "/" + r.Pick("cpu.cfs_quota_us", "cpu.max") + "; exec sleep 600'")
	r.Must(err)
	contenders := slices.DeleteFunc(Builtin(), func(c Contender) bool { return c.Name == QuotaOnly })
	results := Measure(r, Plan{
		Cases: []Case{{Redis, Streamer, GuaranteedFree, Light}}, Contenders: append(contenders, outside), Rounds: 1, Length: time.Second,
	}, func(Results) {})

	whole := Cores(r.CPUs)
	for name, be := range map[string][2]Cores{Alone: {0, 0.02}, Floor: {0, 0.02}, Plain: {0.2, whole}, Gleaner: {0.2, whole}, "litter": {0.02, 0.1}} {
		e, _ := results.Cells[0].entry(name)
		if len(e.Runs) != 1 || e.Runs[0].Lost >= e.Runs[0].Sent || e.Runs[0].HP <= 0 || e.Runs[0].BE < be[0] || e.Runs[0].BE > be[1] {
			t.Errorf("%s has %v, want answers and BE cores within %v", name, e.Runs, be)
		}
	}
	if group, err := r.CgroupAt(besteffort); err != nil || group.Quota != cpu.NoQuota {
		t.Errorf("the outside agent's quota was not taken away: %v, %v", group, err)
	}
}
