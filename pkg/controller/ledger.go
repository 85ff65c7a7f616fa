package controller

import (
	"errors"
	"io/fs"

	"gleaner.dev/gleaner/internal/ledger"
)

func (c *Controller) loadLedger() (err error) {
	if c.inherited, err = c.ledger.Load(); err != nil {
		return err
	}
	for _, err := range c.inherited.Damaged {
		c.log.Warn("a file of the ledger is damaged", "error", err)
	}
	recovered, err := c.inherited.Recover(c.tree, c.kubepods)
	if recovered > 0 {
		c.log.Warn("some pods are held back but not in the ledger's files; using the copies on their cgroups", "pods", recovered, "dir", c.ledger.Dir)
	}
	return err
}

func (c *Controller) save(p *pod) error {
	err := c.ledger.SavePod(p.id, p.entry)
	if p.unsaved = err != nil; err == nil {
		ledger.SaveCopy(p.group, p.entry)
	}
	if errors.Is(err, fs.ErrNotExist) { // It must not pass for a cgroup that has gone.
		return errors.New(err.Error())
	}
	return err
}

// erase takes a pod out of the ledger.
func (c *Controller) erase(p *pod) error {
	if p.group != nil {
		ledger.RemoveCopy(p.group)
	}
	return c.ledger.SavePod(p.id, nil)
}

// saveCorrections may fail without harm: the kubelet rewrites these weights every minute.
func (c *Controller) saveCorrections() {
	if len(c.qos.corrections) == 0 {
		ledger.RemoveCopy(c.kubepods)
	} else {
		ledger.SaveCopy(c.kubepods, c.qos.corrections)
	}
	c.qos.unsaved = c.ledger.SaveCorrections(c.qos.corrections) != nil
}
