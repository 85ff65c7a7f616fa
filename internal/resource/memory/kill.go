package memory

import (
	"context"
	"errors"
	"slices"
	"time"

	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/internal/inventory"
	"gleaner.dev/gleaner/internal/resource/memory/policy"
	"gleaner.dev/gleaner/internal/runtimes"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	// A victim that frees nothing for killPatience is not counted on. After killTimeout it may be tried again.
	killPatience = time.Second
	killTimeout  = 10 * time.Second
	// unmountWait is how long the kubelet gets to remove the volumes of a pod that has ended.
	unmountWait = 15 * time.Second
)

// kill is under way until its containers' memory is free.
type kill struct {
	stats.Kill
	containers []*cgroups.Group
	// left is what their processes still hold, and progressed when that last fell.
	left       units.Bytes
	progressed time.Time
	reported   bool
}

func (s *shared) mayKill() bool {
	return s.Holder.Holding() && (s.killsFast || s.options.Runtime != nil)
}

// killAll signals every victim before any gets the CPU to exit, which it would take from the agent too.
func (m *part) killAll(victims []int, now time.Time) {
	if !m.mayKill() {
		return
	}
	var dying []*inventory.Pod
	for _, i := range victims {
		m.expendable[i].startKill(now)
		dying = append(dying, m.Pods.SetDying(m.expendable[i].source, true)...)
	}
	m.Announce(dying)
}

// startKill kills the pod's containers. It spares the sandbox, so that the pod keeps its address and its init
// containers do not run again.
func (p *pod) startKill(now time.Time) {
	groups, _ := p.group.Containers() // A pod that has gone has none.
	k := &kill{Kill: stats.Kill{Victim: p.victim(p.use.Held()), Time: now, Why: "the node was running out of memory: " + p.plan.Use.String()}, progressed: now}
	if p.pinned < policy.Negligible {
		p.pinnedSince = now
	}
	p.kill, p.killed, p.pinned = k, now, p.use.Shmem
	for id, group := range groups {
		// The status names no sandbox, and may not name a container that has just restarted. Size tells them apart.
		if !slices.ContainsFunc(p.source.Spec.Containers, func(c podtracker.Container) bool { return c.ID == id }) {
			use, _ := group.MemoryUse()
			if group.Close(); use.Anon+use.Shmem < max(policy.Negligible, p.use.Held()/10) {
				continue
			}
		}
		k.containers, k.left = append(k.containers, group), p.use.Anon
		p.signal(k, id, group)
	}
}

func (p *pod) signal(k *kill, id string, group *cgroups.Group) {
	if p.killsFast {
		p.onSignalled(k, p.Holder.Kill(group))
		return
	}
	go func() {
		ctx, cancel := context.WithTimeout(p.ctx, killTimeout)
		defer cancel()
		err := p.options.Runtime.Kill(ctx, id)
		p.Post(func(time.Time) { p.onSignalled(k, err) })
	}()
}

func (p *pod) onSignalled(k *kill, err error) {
	switch {
	case err == nil:
		p.reporter.killErr = nil
		if !k.reported {
			k.reported = true
			p.reporter.killed(p.Log, k.Kill)
		}
	case hold.UnlessGone(err) != nil && !errors.Is(err, runtimes.ErrNoContainer):
		if p.reporter.killErr == nil {
			p.Log.Error("cannot kill a best-effort pod", "pod", p.name(), "error", err)
		}
		p.reporter.killErr = err
	}
}

// followKill reads the killed containers themselves, since the pod may have new ones by now.
func (p *pod) followKill(now time.Time) {
	k := p.kill
	if k == nil {
		return
	}
	var left cgroups.MemoryUse
	for _, group := range k.containers {
		use, _ := group.MemoryUse() // One that has gone holds nothing.
		left = left.Plus(use)
	}
	if left.Anon < k.left {
		k.progressed = now
	}
	// With no container to kill, the wait keeps the pod from being chosen in place of one that has.
	if k.left = left.Anon; len(k.containers) > 0 && left.Anon+left.Shmem < units.MiB || now.Sub(k.Time) > killTimeout {
		p.endKill()
	}
}

func (p *pod) endKill() {
	if p.kill == nil {
		return
	}
	for _, group := range p.kill.containers {
		group.Close()
	}
	p.kill = nil
	p.Announce(p.Pods.SetDying(p.source, false))
}

// awaited is true while the kubelet may yet remove what a kill has left.
func (p *pod) awaited(now time.Time) bool { return now.Sub(p.pinnedSince) < unmountWait }
