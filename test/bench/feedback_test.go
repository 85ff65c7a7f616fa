package bench

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"
	"time"

	"gleaner.dev/gleaner/test/workload/report"
)

// account has one letter a second. Capitals have the cause on, x misses the target, and f has the full cores.
func account(letters string) *Feedback {
	f := &Feedback{Target: 10 * time.Millisecond, CPUs: 2}
	for _, letter := range letters {
		s := report.Second{Cause: letter < 'a', P99: time.Millisecond, Cores: 1}
		switch letter {
		case 'X':
			s.P99 = time.Second
		case 'f':
			s.Cores = 2
		}
		f.Seconds = append(f.Seconds, s)
	}
	return f
}

func TestFeedbackIsJudgedFromTheServicesOwnSeconds(t *testing.T) {
	steady := strings.Repeat("O", 20)
	for letters, want := range map[string][]bool{
		"ffOXX" + steady + "oof":                        {true, true, true},
		"ff" + strings.Repeat("X", 11) + steady + "oof": {false, true, true},
		"ffXXOXX" + steady + "oof":                      {true, false, true},
		"ffXX" + steady + "ooo":                         {true, true, false},
		"ff" + strings.Repeat("X", 20) + "f":            {false, false, true},
		"ff" + steady + "f":                             {false},
	} {
		var got []bool
		for _, verdict := range account(letters).verdicts() {
			got = append(got, verdict.Outcome == Met)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: %v, want %v", letters, got, want)
		}
		var plot struct {
			Lines []struct {
				Points string `xml:"points,attr"`
			} `xml:"polyline"`
		}
		if err := xml.Unmarshal(
			[]byte(account(letters).SVG()),
			&plot,
		); err != nil || len(plot.Lines) != 2 ||
			strings.Trim(plot.Lines[0].Points, "0123456789., ") != "" {
			t.Errorf("%s: the plot has the lines %v: %v", letters, plot.Lines, err)
		}
	}
}
