package agent

import (
	"strings"
	"testing"

	"gleaner.dev/gleaner/pkg/stats"
)

func TestTheAgentJudgesItsOwnState(t *testing.T) {
	byLabel := stats.Config{ModeByLabel: true}
	for want, record := range map[string]stats.Record{
		"":                                {Mode: "enforce", Influx: &stats.InfluxState{}},
		"Observing advice":                {Mode: "observe", BEPods: 1},
		"Observing advice +Event":         {Mode: "observe", BEPods: 1, Config: byLabel},
		"Suppressing advice":              {Mode: "suppress", BEPods: 1, Config: byLabel},
		"ConfigRefused warning +Event":    {Config: stats.Config{Refused: "bad"}},
		"ConfigRefused failure +Event":    {Config: stats.Config{Refused: "bad", NoneGood: true}},
		"ModeLabelRefused failure +Event": {Config: stats.Config{LabelRefused: "mistyped"}},
		"StatsNotWritten failure +Event":  {Influx: &stats.InfluxState{Problem: "refused"}},
		"SLOIgnored warning +Event":       {Sources: stats.Sources{Problems: []stats.Problem{{Cause: "no answer"}}}},
		"PermissionDenied warning":        {Cluster: stats.Cluster{Denied: []string{"create events"}}},
	} {
		var got []string
		for _, c := range ownConditions(&record) {
			got = append(got, c.Reason, string(c.Severity))
			if c.Event != nil {
				got = append(got, "+Event")
			}
			if c.Check == "" || c.Fix == "" {
				t.Errorf("%s lacks a check of doctor, or a fix: %+v", c.Reason, c)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
