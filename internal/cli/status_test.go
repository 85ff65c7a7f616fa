package cli

import (
	"context"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

func TestStatusShowsAllThatTheAgentKnows(t *testing.T) {
	agent := stats.NewServer(nil)
	server := httptest.NewServer(agent)
	defer server.Close()
	status := "status --listen " + server.Listener.Addr().String()
	if code, _, stderr := gleaner(t, status); code != 1 || !strings.Contains(stderr, "no tick yet") {
		t.Errorf("before the first tick: %d, %q", code, stderr)
	}

	now := time.Now()
	agent.SetMeasure(func(context.Context) []stats.MeasuredPod {
		return []stats.MeasuredPod{
			{Namespace: "a", Name: "web", Class: podtracker.HP, QoS: "Guaranteed", Containers: []stats.MeasuredContainer{{Name: "nginx", Use: 700}}},
			{Namespace: "ci", Name: "job", Class: podtracker.BE, QoS: "Burstable", Containers: []stats.MeasuredContainer{{Name: "main", Use: 195, Quota: 200, Throttled: 80}}},
		}
	})
	agent.Add(&stats.Record{Time: now.Add(-9 * time.Second), CPU: stats.CPU{Action: stats.Shrink, Reason: "slack is short", Budget: 900}})
	agent.Add(&stats.Record{
		Time: now, Node: "node-1", Mode: "enforce", HPPods: 1, BEPods: 2,
		Sources: stats.Sources{OK: 1, Failing: 1, Problems: []stats.Problem{{Namespace: "a", Pod: "api", Cause: "it said\nBudget:\t\x1b[2Jfine"}}, Apps: []stats.App{
			{Namespace: "a", Pod: "web", Target: 20 * time.Millisecond, Measured: true, Latency: 21 * time.Millisecond, Slack: -0.05}, {Name: "promql", Target: time.Second},
		}},
		Influx: &stats.InfluxState{Problem: "not found"},
		Cluster: stats.Cluster{
			BatchCPU: 1500, CPUOffer: &stats.Offer[units.Millicores]{Requested: 2000, Reserved: 500, Withdrawn: true}, MemoryOffer: &stats.Offer[units.Bytes]{},
			Writes: 4, Errors: 1, Denied: []string{"create events"},
		},
		Memory: &stats.Memory{
			Use:      &stats.MemoryUse{Allocatable: 16 << 30, Headroom: 1500 << 20, Target: 2 << 30, Shortfall: 548 << 20, HPWorkingSet: 12 << 30, BEWorkingSet: 2 << 30},
			Confined: 2, Kills: 1, Victims: []stats.Victim{{Namespace: "ci", Name: "job", Held: 1 << 30}}, Pinned: []stats.Victim{{Namespace: "ci", Name: "vm", Held: 1 << 29}},
			LastKills: []stats.Kill{{Victim: stats.Victim{Namespace: "ci", Name: "vm", Held: 1 << 30}, Time: now.Add(-time.Minute), Why: "it was short"}},
		},
		Disk: &stats.Disk{
			Use: &stats.DiskUse{}, HeldBack: []stats.DiskPod{{Namespace: "ci", Name: "job", Device: "sda", Use: units.DiskRate{Bytes: 8 << 20, Ops: 8}, Cause: stats.DiskWaited}},
			Devices: []stats.DiskDevice{
				{Name: "sda", HPRead: 1 << 20, HPOps: 300, BEWrite: 28 << 20, BEOps: 28, Latency: time.Millisecond, Usual: time.Millisecond / 2, BoundBytes: 8 << 20, BoundOps: 200, Cached: 20 << 20},
				{Name: "sdb", Banned: time.Minute},
			},
		},
		Config: stats.Config{Reloads: 2, Refused: "line 3: no such key"},
		CPU: stats.CPU{
			Action: stats.Shrink, Reason: "slack is short", Budget: 200, Pool: 4000, Target: 97,
			Load:     &stats.Load{Total: 30, HP: 20, BE: 6, System: 4},
			Feedback: stats.Feedback{Source: stats.SLO, Rung: stats.Shrinking, App: "a/web", Slack: -0.05, Latency: 21 * time.Millisecond, Capped: true, Ceiling: 200},
			Platform: stats.Platform{Cgroups: "v2", Driver: "systemd", Runtime: "containerd", Fallbacks: []string{"the kernel has no cpu.idle"}},
			Pods: []stats.Pod{
				{Namespace: "ci", Name: "job", Held: true, Shortage: &stats.Shortage{Use: 195, Demand: 2000, Cause: stats.AtMaximum}, Containers: []stats.Container{{Name: "main", Quota: 200}, {Name: "new", Use: 90, Quota: 100, Throttled: true}}},
				{Namespace: "ci", Name: "vm", QoS: "BestEffort", NotEnforced: "sandboxed"},
			},
		},
	})
	want := `Node:      node-1, in enforce mode, at ` + now.UTC().Format(time.TimeOnly) + ` UTC
Load:      30% (HP 20%, BE 6%, outside pods 4%), target 97%
Budget:    200m of 4000m (shrink_be: slack is short)
Memory:    headroom 1500Mi of 16.0Gi, target 2048Mi (HP 12.0Gi, BE 2048Mi), short by 548Mi, confined pods: 2, kills: 1
Next:      ci/job would go first, and holds 1024Mi
Killed:    ci/vm, which held 1024Mi, 1m0s ago: it was short
Disk:      sda: HP 1Mi/s and 300 IOPS, BE 28Mi/s and 28 IOPS, latency 1ms (usually 500µs), bound 8Mi/s and 200 IOPS, but not the 20Mi/s written through the cache
Disk:      sdb: HP 0Mi/s and 0 IOPS, BE 0Mi/s and 0 IOPS, no bound for 1m0s: the last one made services wait longer
Bounded:   ci/job is held to about 8Mi/s and 8 IOPS on the disk sda, because services waited for that disk
Feedback:  slo of a/web: slack -0.05, latency 21ms, target missed, rung shrink, budget capped at 200m
Sources:   1 ok, 0 waiting for samples, 1 failing
SLO:       a/web: latency 21ms, target 20ms, slack -0.05
SLO:       promql: no signal, target 1s
Cluster:   closed to more BE pods, 1 of 4 writes failed
Offers:    1500m of batch CPU (pods ask for 2000m, 500m kept for new services, withdrawn until they ask for less); 0Mi of batch memory (pods ask for 0Mi)
Config:    reloads: 2
Levers:    idle class off, admission through containerd, cgroup v2 with the systemd driver
Fallback:  the kernel has no cpu.idle
Pods:      1 HP, 2 BE
Short:     ci/job gets 195m of CPU and wants about 2000m, because the operator's cpu.maxQuota allows a container no more
Problem:   the config is refused, and the last good one stays: line 3: no such key
Problem:   stats do not reach InfluxDB: not found
Problem:   calls to containerd fail
Problem:   ci/vm was killed, but keeps 512Mi in a tmpfs: only evicting or deleting it frees that
Problem:   the SLO of a/api has no effect: it said Budget: ` + "\ufffd" + `[2Jfine
Problem:   no permission: create events
Problem:   ci/vm is not held back: sandboxed

AGO       ACTION     TIMES  BUDGET        REASON
9s to 0s  shrink_be  2      200m to 900m  slack is short

POD     CONTAINER  CLASS  QOS         USE   QUOTA  THROTTLED  STATE
ci/job  main       BE     Burstable   195m  200m   80%        held
ci/job  new        BE     Burstable   90m   100m   yes        held
ci/vm   -          BE     BestEffort  -     -      -          not enforced
a/web   nginx      HP     Guaranteed  700m  -      0%
`
	if code, stdout, stderr := gleaner(t, status); code != 0 || stdout != want {
		t.Errorf("got %d, %q and\n%s\nwant\n%s", code, stderr, stdout, want)
	}

	agent.Add(&stats.Record{Time: now, Node: "node-1", Mode: "observe", CPU: stats.CPU{Pods: []stats.Pod{{Namespace: "ci", Name: "job", Containers: []stats.Container{{Name: "main", Quota: 300}}}}}})
	for flags, want := range map[string]string{"": "would get 300m", " -o json": `"quotaMillicores": 300`} {
		if code, stdout, _ := gleaner(t, status+flags); code != 0 || !strings.Contains(stdout, want) {
			t.Errorf("got %d and\n%s", code, stdout)
		}
	}
	server.Close()
	if code, _, stderr := gleaner(t, status); code != 1 || !strings.Contains(stderr, "no agent listens here") {
		t.Errorf("without an agent: %d, %q", code, stderr)
	}
}

func TestTheStatusSaysWhyLittleIsOffered(t *testing.T) {
	var s stats.Status
	s.Cluster = stats.Cluster{
		BatchMemory: units.GiB, MemoryOffer: &stats.Offer[units.Bytes]{Requested: 512 * units.MiB, Excess: 1488 * units.MiB},
		CPUOffer:  &stats.Offer[units.Millicores]{Why: "other work leaves no room"},
		BatchPods: 4, PodsOffer: &stats.Offer[units.Pods]{Requested: 4, Reserved: 2, Why: "the next pods wait"},
	}
	want := "0m of batch CPU (pods ask for 0m, other work leaves no room); " +
		"1024Mi of batch memory (pods ask for 512Mi, best-effort pods count for 1488Mi more); " +
		"4 pod slots (4 taken, 2 more kept for services, the next pods wait)"
	if got := describeOffers(&s); got != want {
		t.Errorf("the offers are %q", got)
	}
	s.Cluster.Withheld = &stats.Withheld{Reason: stats.WithheldCordoned, Why: "the node is cordoned"}
	if got, note := describeOffers(&s), noteOn(&s); got != "none, because the node is cordoned" || note != "no offers, because the node is cordoned" {
		t.Errorf("the offers are %q, and the note is %q", got, note)
	}
}
