package cpu

import (
	"time"

	"gleaner.dev/gleaner/internal/resource/cpu/policy"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// accounts adds up what all BE pods use. They are charged at each tick and at each event about a
// pod, such as the end of a container, so a pod counts in full even if it lives between two ticks.
type accounts struct {
	// sinceTick is what all have used since the last tick. Of that, ended is by pods that have gone meanwhile.
	sinceTick, ended time.Duration
}

// charge takes in a reading of the pod's usage. A reading that failed is made up for by the next.
func (p *pod) charge(usage time.Duration, err error) {
	if err == nil {
		used, _ := p.charged.advance(usage, nil)
		p.accounts.sinceTick += used
		p.Accounts.Add(stats.NamespaceUse{Namespace: p.spec.Namespace, Used: units.CPUSeconds(used.Seconds())})
	}
}

// chargeOnEvent follows a change to the pod. What it uses while it does not count as BE work is never charged.
func (p *pod) chargeOnEvent() {
	switch {
	case p.countsAsBE():
		p.charge(p.Group.Usage())
	case p.known():
		p.charged = counter{}
	}
}

// chargeWait follows a reading of the pod's demand. One that gets a quarter of it loses three quarters of its time.
func (p *pod) chargeWait(elapsed, throttled time.Duration) {
	use := stats.NamespaceUse{Namespace: p.spec.Namespace, Throttled: units.CPUSeconds(throttled.Seconds())}
	if p.Record.Data != nil && p.demand > p.use && p.demand >= policy.Noticeable {
		use.HeldBack = units.PodSeconds(elapsed.Seconds() * float64(p.demand-p.use) / float64(p.demand))
	}
	p.Accounts.Add(use)
}
