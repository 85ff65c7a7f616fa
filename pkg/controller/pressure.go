package controller

import (
	"cmp"
	"slices"
	"time"

	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/resource/cpu/policy"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	// pressureWindow is long enough to pass over a pod's start, and to make the readings cheap.
	pressureWindow = 3 * time.Second
	// BE work that uses less than this keeps nobody waiting.
	noticeable units.Millicores = 50
)

// pressureGauge measures how long HP pods go without a CPU. Their cgroups are only ever read.
type pressureGauge struct {
	since  time.Time
	pods   map[string]*gauged
	latest resource.Signal
}

type gauged struct {
	group              *cgroups.Group
	stalled, throttles counter
	// share is of the window before the last.
	share units.Percent
}

// signal asks the QoS applications, and pressure only where there is none.
func (c *Controller) signal(now time.Time, seen policy.Observation) resource.Signal {
	var signal resource.Signal
	if c.config.Signal != nil {
		signal = c.config.Signal(now)
	}
	// Where other work fills the CPUs, HP pods wait for each other, and the load cuts BE work anyway.
	crowd := !seen.Measured || seen.Others >= crowded.Of(seen.Pool)
	busy := c.plan.Feedback.Capped || slices.ContainsFunc(seen.Pods, func(p policy.Pod) bool { return p.Use >= noticeable })
	if signal.Source != "" || !c.levers.pressure || crowd || !busy {
		c.pressure.close()
		return signal
	}
	if now.Sub(c.pressure.since) >= pressureWindow-c.step()/2 {
		c.readPressure(now)
	}
	signal = c.pressure.latest
	signal.Age = now.Sub(c.pressure.since)
	return signal
}

// readPressure finds the ready HP pod that has stalled most, for two windows running.
func (c *Controller) readPressure(now time.Time) {
	before, window := c.pressure, now.Sub(c.pressure.since)
	c.pressure = pressureGauge{since: now, pods: make(map[string]*gauged, len(before.pods))}
	var worst units.Percent
	var app string
	for i := range c.snapshot.Pods {
		spec := &c.snapshot.Pods[i]
		ref, present := c.present[spec.CgroupID]
		if spec.Class != podtracker.HP || !spec.Ready || !present {
			continue
		}
		g := before.pods[ref.ID]
		if g == nil {
			g = &gauged{group: c.tree.Pod(ref)}
		}
		delete(before.pods, ref.ID)
		c.pressure.pods[ref.ID] = g
		stalled, _ := g.stalled.advance(g.group.Stalled())
		share := units.Rate(stalled, window).PercentOf(units.Core)
		if share < c.config.Settings.MaxPressure/2 {
			g.throttles = counter{} // Too little to matter, so the containers are left unread.
		} else if g.mayBeThrottled(spec) {
			share = 0
		}
		if lasting := min(share, g.share); lasting > worst {
			worst, app = lasting, spec.Namespace+"/"+spec.Name
		}
		g.share = share
	}
	if before.pods != nil {
		c.pressure.latest = resource.Signal{
			Source: stats.Pressure, Known: true, App: app, Window: 2 * window, Slack: stats.Slack(1 - worst/c.config.Settings.MaxPressure),
		}
	}
	before.close()
}

// mayBeThrottled is false only if no limit of the pod's own has stopped it since the last call. The
// kernel counts such a stop as pressure too.
func (g *gauged) mayBeThrottled(spec *podtracker.Pod) bool {
	if spec.Limit == 0 && !slices.ContainsFunc(spec.Containers, func(c podtracker.Container) bool { return c.Limit > 0 }) {
		return false
	}
	own, err := g.group.Throttling()
	containers, listErr := g.group.Containers()
	errs := []error{err, listErr}
	for _, group := range containers {
		throttling, err := group.Throttling()
		own.Throttled, errs = own.Throttled+throttling.Throttled, append(errs, err)
		group.Close()
	}
	throttles, known := g.throttles.add(own.Throttled, cmp.Or(errs...))
	return !known || throttles > 0
}

func (p *pressureGauge) close() {
	for _, g := range p.pods {
		g.group.Close()
	}
	*p = pressureGauge{}
}
