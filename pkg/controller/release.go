package controller

import (
	"context"
	"errors"
	"time"
)

// releasePoll is how long the parts' tasks run between two attempts at a release.
const releasePoll = 100 * time.Millisecond

// Release gives every pod in the ledger back what the kubelet had set, and returns how many there
// were. What it cannot finish before ctx ends stays in the ledger.
func (c *Controller) Release(ctx context.Context) (int, error) { return c.release(ctx, false) }

// Restore is [Controller.Release] for a node whose agent has gone. It also looks at every pod that the
// ledger does not name, so that no error means that none is held back. It uses Pods, if set, to
// work out the values of pods whose record is lost.
func (c *Controller) Restore(ctx context.Context) (int, error) { return c.release(ctx, true) }

func (c *Controller) release(ctx context.Context, audit bool) (int, error) {
	before := c.holder.Counts().Releases
	c.holder.Advance(true)
	c.pods.Journal.Close() // The last look is at the cgroups themselves.
	for ; ; audit = false {
		left, mayFinish := c.releaseOnce(audit)
		if len(left) == 0 || !mayFinish || ctx.Err() != nil {
			return int(c.holder.Counts().Releases - before), errors.Join(left...)
		}
		for again := time.After(releasePoll); again != nil; {
			select {
			case task := <-c.tasks:
				c.run(task)
			case <-again:
				again = nil
			}
		}
	}
}

func (c *Controller) releaseOnce(audit bool) (left []error, mayFinish bool) {
	changed := c.pods.Rescan()
	if c.config.Pods != nil {
		changed = append(changed, c.pods.SetList(c.config.Pods.Snapshot().Pods)...)
	}
	c.sync(changed)
	for _, part := range c.parts {
		if audit {
			c.run(part.Audit)
		}
		unreleased, waitingHelps := part.Release(time.Now())
		left = append(left, unreleased...)
		mayFinish = mayFinish || waitingHelps
	}
	if err := c.pods.Err(); err != nil {
		return append(left, err), true
	}
	return left, mayFinish
}
