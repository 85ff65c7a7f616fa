package cpu

import (
	"cmp"
	"slices"
	"time"

	"gleaner.dev/gleaner/internal/resource/cpu/policy"
	"gleaner.dev/gleaner/internal/verdict"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// pressureWindow is long enough to pass over a pod's start, and to make the readings cheap.
const pressureWindow = 3 * time.Second

// pressureGauge measures how long HP pods go without a CPU. The zero value is not measuring.
type pressureGauge struct {
	since  time.Time
	latest verdict.Signal
}

// stallUse is what the gauge keeps of a pod.
type stallUse struct {
	stalled, throttles counter
	// share is of the window before the last.
	share units.Percent
}

// verdict returns that of the SLOs. Only where there is none does it judge pressure.
func (c *part) verdict(pods []*pod, seen policy.Observation) verdict.Verdict {
	onPressure := c.judge.Decide(c.tick.Thresholds, verdict.Observation{
		Signal: c.pressure.signal(c.shared, pods, seen), Elapsed: seen.Elapsed, AtMinimum: c.plan.AtMinimum(),
	})
	if c.tick.Verdict.Source != "" {
		return c.tick.Verdict
	}
	return onPressure
}

// signal returns the zero value, and measures nothing, while there is an SLO or pressure cannot be BE work's doing.
func (g *pressureGauge) signal(s *shared, pods []*pod, seen policy.Observation) verdict.Signal {
	wanted := s.tick.Verdict.Source == "" && s.platform.stalled && s.settings.MaxPressure > 0
	if !wanted || !policy.HeedsPressure(seen, s.plan) {
		for i := 0; !g.since.IsZero() && i < len(pods); i++ {
			pods[i].stopGauging()
		}
		*g = pressureGauge{}
		return verdict.Signal{}
	}
	if s.tick.Passed(pressureWindow, g.since) {
		g.read(s, pods)
	}
	signal := g.latest
	signal.Age = s.tick.Now.Sub(g.since)
	return signal
}

// read finds the ready HP pod that has stalled most, for two windows running.
func (g *pressureGauge) read(s *shared, pods []*pod) {
	window, most := s.tick.Now.Sub(g.since), s.settings.MaxPressure
	var worst units.Percent
	var app string
	for _, p := range pods {
		if !p.isService() || !p.spec.Ready {
			p.stopGauging()
			continue
		}
		stalled, _ := p.stall.stalled.advance(p.Group.Stalled())
		share := units.Rate(stalled, window).PercentOf(units.Core)
		if share < most/2 {
			p.stall.throttles = counter{} // Too little to matter, so the containers are left unread.
		} else if p.mayBeThrottled() {
			share = 0
		}
		if lasting := min(share, p.stall.share); lasting > worst {
			worst, app = lasting, p.Name()
		}
		p.stall.share = share
	}
	if !g.since.IsZero() {
		slack := stats.Slack(1 - worst/most)
		g.latest = verdict.Signal{Source: stats.Pressure, Known: true, App: app, Window: 2 * window, Slack: slack}
	}
	g.since = s.tick.Now
}

func (p *pod) stopGauging() {
	if p.stall != (stallUse{}) {
		p.stall = stallUse{}
		p.Group.Close()
	}
}

// mayBeThrottled is false only if no limit of the pod's own has stopped it since the last call. The
// kernel counts such a stop as pressure too.
func (p *pod) mayBeThrottled() bool {
	hasLimit := func(c podtracker.Container) bool { return c.Limit > 0 }
	if p.spec.Limit == 0 && !slices.ContainsFunc(p.spec.Containers, hasLimit) {
		return false
	}
	own, ownErr := p.Group.Throttling()
	containers, err := p.Group.Containers()
	for _, group := range containers {
		throttling, unread := group.Throttling()
		own.Throttled += throttling.Throttled
		err = cmp.Or(err, unread)
		group.Close()
	}
	throttles, known := p.stall.throttles.add(own.Throttled, cmp.Or(ownErr, err))
	return !known || throttles > 0
}
