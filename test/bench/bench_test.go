//go:build full

package bench

import (
	"context"
	"os"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/node/nodetest"
	"gleaner.dev/gleaner/test/rig"
)

// The test holds the benchmark to measuring the right things. It judges no speed.
func TestEachContenderIsMeasuredAndLeavesNothing(t *testing.T) {
	r := rig.New(context.Background(), t, nodetest.Start(t, node.Options{Progress: os.Stderr}))
	besteffort := r.QoSDir(corev1.PodQOSBestEffort)
	outside, err := ParseOutside(
		"litter@1s=sh -c 'echo 5000 >" + besteffort + "/" + r.Pick("cpu.cfs_quota_us", "cpu.max") + "; exec sleep 600'",
	)
	r.Must(err)
	// The quota of QuotaOnly binds, so its batch work shows what the agent has decided.
	contenders := slices.DeleteFunc(Builtin(), func(c Contender) bool { return c.Name == Floor || c.Name == Gleaner })
	results := Measure(r, Plan{
		Trials: []Trial{{Case{Redis, Streamer, GuaranteedFree, Light}, append(contenders, outside)}}, Limit: 5 * time.Second,
	}, func(Results) {})

	whole := Cores(r.CPUs)
	for name, be := range map[string][2]Cores{
		Alone: {0, 0.02}, Plain: {0.2, whole}, QuotaOnly: {0.2, whole * 0.65}, "litter": {0.02, 0.1},
	} {
		e, _ := results.Cells[0].entry(name)
		if s := e.Services[0]; s.Overall.Lost >= s.Overall.Sent || s.Wait <= 0 || e.Use.HP <= 0 || e.Use.BE < be[0] ||
			e.Use.BE > be[1] {
			t.Errorf("%s has %v and %+v, want answers and BE cores within %v", name, e.Comparison, s, be)
		}
	}
	if e, _ := results.Cells[0].entry(QuotaOnly); e.Use.BE < e.Unpaired.BE*2/3 {
		t.Errorf("taking turns changed what the agent decides: %v", e.Comparison)
	}
	if group, err := r.CgroupAt(besteffort); err != nil || group.Quota != units.NoQuota {
		t.Errorf("the outside agent's quota was not taken away: %v, %v", group, err)
	}
}
