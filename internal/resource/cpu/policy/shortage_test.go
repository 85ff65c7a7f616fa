package policy

import (
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

func TestWhatMakesALastingShortage(t *testing.T) {
	for name, c := range map[string]struct {
		tick func(second int) (use, demand units.Millicores, starved bool)
		// from is the first second with one. It must then last.
		from int
	}{
		"a hundredth of its demand": {func(int) (units.Millicores, units.Millicores, bool) { return 10, 1000, false }, 30},
		"a quarter":                 {func(int) (units.Millicores, units.Millicores, bool) { return 250, 1000, false }, 0},
		"a demand of no account":    {func(int) (units.Millicores, units.Millicores, bool) { return 1, 40, false }, 0},
		"short for 20 s a minute": {func(s int) (units.Millicores, units.Millicores, bool) {
			return units.Millicores(s % 60 / 20 * 500), 1000, false
		}, 0},
		"starved between reliefs": {func(s int) (units.Millicores, units.Millicores, bool) { return 20, 20, s%20 >= 10 }, 19},
	} {
		var s Shortage
		for second := 1; second < 600; second++ {
			use, demand, starved := c.tick(second)
			s = s.Next(time.Second, use, demand, starved)
			if s.Lasting != (c.from > 0 && second >= c.from) {
				t.Errorf("%s: at %d s it is %+v", name, second, s)
				break
			}
		}
	}
}

func TestAShortageGivesTheMeanOfItsTicks(t *testing.T) {
	var s Shortage
	for second := range units.Millicores(30) {
		s = s.Next(time.Second, 8+second%2*4, 600+second%2*800, false)
	}
	if got := *s.Report(stats.NodeBusy); got != (stats.Shortage{Use: 10, Demand: 1000, Cause: stats.NodeBusy}) {
		t.Errorf("got %+v", got)
	}
}

func TestTheCauseOfAShortage(t *testing.T) {
	settings := Settings{MaxQuota: units.Amount{Fixed: 500}}
	calm := Observation{Measured: true, Node: 4000, Pool: 4000, Others: 500}
	busy, suppressed := calm, settings
	busy.Others, suppressed.Suppress = 3800, true
	capped := func(ceiling units.Millicores) Plan {
		return Plan{Budget: 200, Feedback: stats.Feedback{Band: stats.Holding, Capped: true, Ceiling: ceiling}}
	}
	atMaximum := []stats.Container{{Quota: 500, Throttled: true}}
	for i, c := range []struct{ got, want stats.Cause }{
		{CauseOfShortage(suppressed, busy, capped(0), nil), stats.Suppressed},
		{CauseOfShortage(settings, busy, capped(200), nil), stats.ServiceSuffers},
		{CauseOfShortage(settings, busy, capped(3000), nil), stats.NodeBusy},
		{CauseOfShortage(settings, Observation{}, Plan{}, nil), stats.LoadUnknown},
		{CauseOfShortage(settings, calm, Plan{}, atMaximum), stats.AtMaximum},
		{
			CauseOfShortage(settings, calm, Plan{}, []stats.Container{{Quota: 500}, {Quota: 100, Throttled: true}}),
			stats.BudgetShared,
		},
	} {
		if c.got != c.want {
			t.Errorf("case %d: got %s, want %s", i, c.got, c.want)
		}
	}
}
