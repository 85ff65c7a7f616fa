package stats

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

func TestHistoryFoldsRuns(t *testing.T) {
	actions := map[rune]Record{
		'.': {
			CPU: CPU{Action: None},
		},
		'g': {CPU: CPU{Action: Grow}},
		'd': {CPU: CPU{Action: Disable}},
		'e': {CPU: CPU{Action: Enable}},
		's': {CPU: CPU{Action: Shrink, Reason: "/load"}},
		'S': {CPU: CPU{Action: Shrink, Reason: "/slo"}},
	}
	// Each letter is a tick of one second, and its budget is its number.
	for ticks, want := range map[string]string{
		"...":   "",
		"gg..g": "3 grow_be 0m-4m",
		"gsgsg": "2 shrink_be/load 1m-3m, 3 grow_be 0m-4m",
		"sSs":   "1 shrink_be/slo 1m-1m, 2 shrink_be/load 0m-2m",
		"gdegd": "1 grow_be 0m-0m, 1 disable_be 1m-1m, 1 enable_be 2m-2m, " +
			"1 grow_be 3m-3m, 1 disable_be 4m-4m",
		"g" + strings.Repeat(".", 29) + "g": "1 grow_be 0m-0m, 1 grow_be 30m-30m",
		"d" + strings.Repeat(".", 899):      "1 disable_be 0m-0m",
		"d" + strings.Repeat(".", 900):      "",
		strings.Repeat("g", 1250): "300 grow_be 300m-599m, 300 grow_be 600m-899m, " +
			"300 grow_be 900m-1199m, 50 grow_be 1200m-1249m",
	} {
		var h history
		for i, letter := range ticks {
			r := actions[letter]
			r.Time, r.Budget = time.Unix(int64(i), 0), units.Millicores(i)
			h.add(&r)
		}
		var got []string
		for _, run := range h.recent(time.Unix(int64(len(ticks)), 0)) {
			got = append(got, fmt.Sprintf("%d %s%s %v-%v", run.Count, run.Action, run.Reason, run.Lowest, run.Highest))
		}
		if got := strings.Join(got, ", "); got != want {
			t.Errorf("%.40s: got %q, want %q", ticks, got, want)
		}
	}
}

func TestHistoryDropsTheOldestWhenFull(t *testing.T) {
	var h history
	for i := range 10 * maxRuns {
		h.add(&Record{CPU: CPU{Action: Reset, Reason: fmt.Sprint(i)}})
	}
	if len(h.runs) != maxRuns || h.runs[0].Reason != fmt.Sprint(9*maxRuns) {
		t.Errorf("got %d runs, from %+v on", len(h.runs), h.runs[0])
	}
}

func TestPodsAreMeasuredOnlyForAFullStatus(t *testing.T) {
	s, measured := NewServer(nil), 0
	s.SetMeasure(func(context.Context) []MeasuredPod {
		measured++
		return []MeasuredPod{{Name: "web"}}
	})
	s.Add(&Record{Time: time.Now().Add(-time.Minute), CPU: CPU{Action: Grow}})
	get(t, s, "/metrics", loopback, http.StatusOK)
	get(t, s, "/status", "192.0.2.1:1", http.StatusForbidden)
	var brief, full Status
	must(t, json.Unmarshal([]byte(get(t, s, "/status?brief", loopback, http.StatusOK)), &brief))
	if measured != 0 || len(brief.Actions) != 1 || !brief.Stalled {
		t.Errorf("measured %d times, and got %+v", measured, brief)
	}
	s.Add(&Record{Time: time.Now().Add(-time.Minute), Interval: time.Minute})
	must(t, json.Unmarshal([]byte(get(t, s, "/status", loopback, http.StatusOK)), &full))
	if !slices.ContainsFunc(full.AllPods, func(p MeasuredPod) bool { return p.Name == "web" }) || full.Stalled {
		t.Errorf("got %+v", full)
	}
}
