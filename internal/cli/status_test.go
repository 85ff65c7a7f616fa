package cli

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/fleet"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// serveStatus returns the address of an agent that always gives the same answer.
func serveStatus(t *testing.T, status *stats.Status) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if err := json.NewEncoder(w).Encode(status); err != nil {
			t.Error(err)
		}
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// Its parts are made up, since the commands know none.
func statusWithProblems() *stats.Status {
	job := stats.PodRef{Namespace: "ci", Name: "job"}
	network := stats.Report{Part: "network", Conditions: []stats.Condition{
		{Severity: stats.Info, Pod: job, Message: "the pod is bounded"},
		{Severity: stats.Advice, Message: "the link is slow"},
		{Severity: stats.Warning, Pod: job, Message: "it said\nLink:\t\x1b[2Jfine"},
	}}
	network.AddRow("Link", "1G of 10G")
	network.AddColumn("LINK", "1G")
	network.Tables = []stats.Table{{{"POD", "SENT"}, {"ci/job", "900M"}}}
	gpu := stats.Report{Part: "gpu"}
	gpu.AddRow("GPU", "idle")
	gpu.Tables = []stats.Table{{{"No pod uses a GPU."}}}
	return &stats.Status{Record: stats.Record{
		Time: time.Date(2026, 3, 1, 8, 0, 0, 0, time.UTC), Node: "node-1", Mode: "enforce", HPPods: 1, BEPods: 2,
		Parts:      []stats.Report{network, gpu},
		Conditions: []stats.Condition{{Severity: stats.Failure, Message: "the config is refused"}},
		Sources: stats.Sources{OK: 1, Failing: 1, Apps: []stats.App{
			{
				Namespace: "a", Pod: "web", Target: 20 * time.Millisecond,
				Measured: true, Latency: 21 * time.Millisecond, Slack: -0.05,
			},
			{Name: "promql", Target: time.Second},
		}},
		Influx: &stats.InfluxState{URL: "http://influx.invalid", Bucket: "gleaner", Written: true},
		Cluster: stats.Cluster{
			BatchCPU: 1500, Writes: 4, Errors: 1,
			CPUOffer: &stats.Offer[units.Millicores]{Requested: 2000, Withdrawn: true},
		},
		Config: stats.Config{Reloads: 2},
	}}
}

func TestStatusShowsAllThatTheAgentKnows(t *testing.T) {
	command := "status --listen " + serveStatus(t, statusWithProblems())
	const want = `Node:     node-1, in enforce mode, at 08:00:00 UTC
Link:     1G of 10G
GPU:      idle
Sources:  1 ok, 0 waiting for samples, 1 failing
SLO:      a/web: latency 21ms, target 20ms, slack -0.05
SLO:      promql: no signal, target 1s
Stats:    written to "gleaner" at http://influx.invalid
Cluster:  closed to more BE pods, 1 of 4 writes failed
Offers:   1500m of batch CPU (pods ask for 2000m, withdrawn until they ask for less); no batch memory
Config:   reloads: 2
Pods:     1 HP, 2 BE
Problem:  the config is refused
Problem:  ci/job: it said Link: ` + "\ufffd" + `[2Jfine

POD     SENT
ci/job  900M

No pod uses a GPU.
`
	if code, stdout, stderr := gleaner(t, command); code != 0 || stdout != want {
		t.Errorf("got %d, %q and\n%s\nwant\n%s", code, stderr, stdout, want)
	}
	if code, stdout, _ := gleaner(t, command+" -o json"); code != 0 || !strings.Contains(stdout, `"hpPods": 1`) {
		t.Errorf("got %d and\n%s", code, stdout)
	}
}

func TestStatusWithoutAnAnswer(t *testing.T) {
	server := httptest.NewServer(stats.NewServer(nil))
	command := "status --listen " + server.Listener.Addr().String()
	if code, _, stderr := gleaner(t, command); code != 1 || !strings.Contains(stderr, "no tick yet") {
		t.Errorf("before the first tick: %d, %q", code, stderr)
	}
	server.Close()
	if code, _, stderr := gleaner(t, command); code != 1 || !strings.Contains(stderr, "no agent listens here") {
		t.Errorf("without an agent: %d, %q", code, stderr)
	}
}

func TestTheFleetHasTheColumnsOfAllParts(t *testing.T) {
	gpu := stats.Report{Part: "gpu", Description: stats.Description{Note: "there is room"}}
	gpu.AddColumn("GPUS", "2")
	calm := &stats.Status{Record: stats.Record{
		Mode: "observe", Cluster: stats.Cluster{Open: true},
		Parts: []stats.Report{{Part: "network", State: stats.Failed}, gpu},
	}}
	const want = `
NODE  MODE     LINK  GPUS  BE PODS  OPEN  BATCH CPU    BATCH MEMORY  NOTE
a     enforce  1G    -     2        no    2000m/1500m  -             the config is refused (and 1 more)
b     observe  -     2     0        yes   -            -             there is room
c     -        -     -     -        -     -            -             no answer
`
	var got strings.Builder
	err := printFleet(&got, []fleet.Answer{
		{Node: "a", Status: statusWithProblems()}, {Node: "b", Status: calm}, {Node: "c", Error: "no answer"},
	})
	if err != nil || got.String() != want[1:] {
		t.Errorf("got %v and\n%s", err, &got)
	}
}

func TestTheStatusSaysWhyLittleIsOffered(t *testing.T) {
	var s stats.Status
	s.Cluster = stats.Cluster{
		BatchMemory: units.GiB, MemoryOffer: &stats.Offer[units.Bytes]{Requested: 512 * units.MiB, Excess: 1488 * units.MiB},
		CPUOffer:  &stats.Offer[units.Millicores]{Reserved: 500, Why: "other work leaves no room"},
		BatchPods: 4, PodsOffer: &stats.Offer[units.Pods]{Requested: 4, Reserved: 2, Why: "the next pods wait"},
	}
	want := "0m of batch CPU (pods ask for 0m, 500m kept for new services, other work leaves no room); " +
		"1024Mi of batch memory (pods ask for 512Mi, best-effort pods count for 1488Mi more); " +
		"4 pod slots (4 taken, 2 more kept for services, the next pods wait)"
	if got := describeOffers(&s); got != want {
		t.Errorf("the offers are %q", got)
	}
	s.Cluster.Withheld = &stats.Withheld{Reason: stats.WithheldCordoned, Why: "the node is cordoned"}
	if got := describeOffers(&s); got != "none, because the node is cordoned" {
		t.Errorf("the offers are %q", got)
	}
	if got := noteOn(&s); got != "no offers, because the node is cordoned" {
		t.Errorf("the note is %q", got)
	}
}
