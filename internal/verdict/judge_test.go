package verdict_test

import (
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/verdict"
	"gleaner.dev/gleaner/pkg/stats"
)

// story plays the loop, with a tick every second. The tests of the CPU policy run a judge in a closed loop.
type story struct {
	judge verdict.Judge
	// atMinimum is what the parts say of BE work.
	atMinimum bool
}

// hear gives the judge the same signal for some time, and returns the last verdict.
func (s *story) hear(signal verdict.Signal, span time.Duration) verdict.Verdict {
	seen := verdict.Observation{Signal: signal, Elapsed: time.Second, AtMinimum: s.atMinimum}
	var last verdict.Verdict
	for range span / time.Second {
		last = s.judge.Decide(verdict.DefaultThresholds(), seen)
	}
	return last
}

func measured(app string, slack stats.Slack) verdict.Signal {
	return verdict.Signal{Source: stats.SLO, Known: true, App: app, Slack: slack, Window: time.Second}
}

func silent(app string) verdict.Signal { return verdict.Signal{Source: stats.SLO, App: app} }

func both(first, second verdict.Signal) verdict.Signal {
	first.Next = &second
	return first
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func TestSlackFallsIntoBands(t *testing.T) {
	bands := map[stats.Slack]stats.Band{
		0.3: stats.Growing, 0.29: stats.Holding,
		0.2: stats.Holding, 0.19: stats.Shrinking,
		-0.1: stats.Shrinking, -0.11: stats.AtMinimum,
		-0.5: stats.AtMinimum, -0.51: stats.Disabled,
	}
	for slack, band := range bands {
		got := new(story).hear(measured("web", slack), time.Second)
		want := stats.Verdict{Source: stats.SLO, Band: band, App: "web", Slack: slack, NeverMet: slack < 0}
		expect(t, "the verdict", got.Verdict, want)
		expect(t, "whether the target is missed", got.Violated(), slack < 0)
	}
}

func TestWithoutASignalThereIsNoBand(t *testing.T) {
	var s story
	expect(t, "nobody was asked", s.hear(verdict.Signal{}, time.Second), verdict.Verdict{})
	stale := verdict.Signal{Source: stats.SLO, Slack: -1}
	expect(t, "the data is stale", s.hear(stale, time.Second).Verdict, stats.Verdict{Source: stats.SLO})
}

func TestSlackJustBeyondAThresholdCountsOnceItIsSteady(t *testing.T) {
	var s story
	s.hear(measured("web", 0.25), time.Second)
	expect(t, "at first", s.hear(measured("web", 0.31), 31*time.Second).Band, stats.Holding)
	expect(t, "after 30 s and two windows", s.hear(measured("web", 0.31), time.Second).Band, stats.Growing)

	s.hear(measured("web", 0.25), time.Second)
	expect(t, "beyond the hysteresis", s.hear(measured("web", 0.33), time.Second).Band, stats.Growing)
}

func TestBEWorkIsNotTheCauseOnlyOnceItHasNothingMoreToGive(t *testing.T) {
	var s story
	missed := measured("web", -1)
	expect(t, "while BE work has more to give", s.hear(missed, time.Hour).NotTheCause, false)

	s.atMinimum = true
	expect(t, "at first", s.hear(missed, 21*time.Second).NotTheCause, false)
	expect(t, "after 20 s and two windows", s.hear(missed, time.Second).NotTheCause, true)

	s.atMinimum = false
	expect(t, "at the baseline", s.hear(missed, time.Second).Band, stats.Growing)
	expect(t, "15% slower than that", s.hear(measured("web", -1.3), time.Second).Band, stats.Shrinking)
	expect(t, "once its slack is back", s.hear(measured("web", 0.5), time.Second).NotTheCause, false)
}

func TestAnUnreachableTargetHidesNoOtherApplication(t *testing.T) {
	s := story{atMinimum: true}
	hopeless := measured("hopeless", -5)
	expect(t, "beside a healthy one", s.hear(both(hopeless, measured("web", 0.5)), time.Minute).Band, stats.Growing)
	expect(t, "beside a slow one", s.hear(both(hopeless, measured("web", 0.1)), time.Second).Band, stats.Shrinking)
}

func TestPressureOnlyShrinksAndIsIgnoredIfThatDoesNotHelp(t *testing.T) {
	s := story{atMinimum: true}
	pressure := verdict.Signal{Source: stats.Pressure, Known: true, Slack: -3, Window: time.Second}
	first := s.hear(pressure, time.Second)
	expect(t, "the band", first.Band, stats.Shrinking)
	expect(t, "whether a target is missed", first.Violated(), false)
	expect(t, "after 20 s and two windows", s.hear(pressure, 21*time.Second).NotTheCause, true)

	ignored := stats.Verdict{Source: stats.Pressure, NotTheCause: true}
	expect(t, "for ten minutes", s.hear(pressure, 10*time.Minute-time.Second).Verdict, ignored)
	expect(t, "after that", s.hear(pressure, time.Second).Band, stats.Shrinking)
}

func TestRecoveryTakesTwentyMeasurementsHoweverLongEachIs(t *testing.T) {
	for _, window := range []time.Duration{time.Second, 16 * time.Second} {
		var s story
		healthy := measured("web", 0.5)
		healthy.Window = window
		expect(t, "before any miss", s.hear(healthy, time.Second).Recovering, false)
		expect(t, "at a miss", s.hear(measured("web", -0.2), time.Second).Recovering, true)
		expect(t, "after 19 measurements", s.hear(healthy, 19*window).Recovering, true)
		expect(t, "after 20", s.hear(healthy, window).Recovering, false)
	}
}

func TestTheVerdictOfASilentApplicationStandsAndThenFades(t *testing.T) {
	var s story
	other := measured("other", 0.9)
	s.hear(both(measured("web", -1), other), time.Second)

	signal := both(other, silent("web"))
	standing := s.hear(signal, 2*time.Minute)
	expect(t, "for two minutes", standing.InForce(), stats.Disabled)
	expect(t, "whether the services are recovering", standing.Recovering, true)

	fading := s.hear(signal, 5*time.Minute)
	expect(t, "five minutes later", fading.InForce(), stats.Holding)
	expect(t, "the share that has faded", fading.Silence.Faded(), 0.5)

	expect(t, "five more minutes later", s.hear(signal, 5*time.Minute).Held, "")
}

func TestTheSilenceOfAHealthyApplicationHoldsNothingBack(t *testing.T) {
	var s story
	s.hear(measured("web", 0.9), time.Second)
	for range 15 {
		got := s.hear(silent("web"), time.Minute)
		if got.InForce().Below(stats.Growing) || got.Recovering {
			t.Fatalf("the verdict is %+v", got)
		}
	}
}

func TestAGapInOneSignalDoesNotEndTheSilenceOfAnother(t *testing.T) {
	var s story
	s.hear(both(measured("first", -2), measured("second", -1)), time.Second)
	s.hear(both(measured("second", -1), silent("first")), time.Second)
	s.hear(silent(""), time.Second)
	got := s.hear(both(measured("second", 0.9), silent("first")), time.Second)
	expect(t, "once the second is well again", got.InForce(), stats.Disabled)
}

func TestTheStricterOfTwoSilencesStands(t *testing.T) {
	for _, second := range []struct {
		slack stats.Slack
		want  stats.Band
	}{{0.9, stats.Shrinking}, {-1, stats.Disabled}} {
		var s story
		s.hear(both(measured("first", 0.1), measured("second", 0.9)), time.Second)
		s.hear(both(measured("second", second.slack), silent("first")), time.Second)
		expect(t, "with both silent", s.hear(silent(""), time.Minute).Held, second.want)
	}
}
