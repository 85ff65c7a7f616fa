package controller

import (
	"context"
	"fmt"
	"time"

	"gleaner.dev/gleaner/internal/inventory"
	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/pkg/stats"
)

// reopenAfter is the time between two attempts to open a part, each of which reads its whole ledger.
const reopenAfter = time.Minute

// part is a resource's part, with what it was opened from.
type part struct {
	resource.Part
	descriptor resource.Descriptor
}

// open puts a stand-in in the place of a part that cannot be opened, so that the others go on.
func (c *Controller) open(p *part, now time.Time) {
	opened, err := p.descriptor.Open(c.config.Host, resource.Node{
		Cgroups: c.config.Cgroups, Pods: c.pods, Holder: c.holder, Log: c.log,
		Accounts: &c.accounts, Announce: c.sync, Post: c.post,
	})
	if err == nil {
		p.Part = opened
		return
	}
	if p.Part == nil {
		c.log.Error("a part cannot start; the others go on", "part", p.descriptor.Name, "error", err)
	}
	p.Part = unopened{tried: now, err: fmt.Errorf("the part for %s cannot start: %w", p.descriptor.Name, err)}
}

// reopen tries again to open and start the parts that failed, once that is due.
func (c *Controller) reopen(ctx context.Context) {
	for _, p := range c.parts {
		failed, isFailed := p.Part.(unopened)
		if !isFailed || !c.last.Passed(reopenAfter, failed.tried) {
			continue
		}
		c.open(p, c.last.Now)
		c.run(func(time.Time) { p.Start(ctx, c.last) })
	}
}

// report has a part tick, and times it.
func (c *Controller) report(p *part) (report stats.Report) {
	c.run(func(began time.Time) {
		report = p.Tick(c.last)
		report.Part = p.descriptor.Name
		report.Took = time.Since(began)
	})
	return report
}

// unopened stands in for a part that failed to open. It only says so.
type unopened struct {
	tried time.Time
	err   error
}

func (u unopened) Tick(resource.Tick) stats.Report {
	return stats.Report{State: stats.Failed, Conditions: []stats.Condition{{
		Reason: "PartFailed", Severity: stats.Failure, Message: u.err.Error(),
		Fix: "mend that on the node. The agent tries again once a minute", Event: &stats.EventRule{},
	}}}
}

// Release fails, since nothing is known of what the part had held back.
func (u unopened) Release(time.Time) (left []error, mayFinish bool) { return []error{u.err}, false }

func (unopened) Start(context.Context, resource.Tick) {}
func (unopened) Sync([]*inventory.Pod, time.Time)     {}
func (unopened) Urgent(time.Time) bool                { return false }
func (unopened) Stop(time.Time)                       {}
func (unopened) Audit(time.Time)                      {}
func (unopened) Close()                               {}
