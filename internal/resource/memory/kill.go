package memory

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/resource/memory/memstats"
	"gleaner.dev/gleaner/internal/resource/memory/policy"
	"gleaner.dev/gleaner/internal/runtimes"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	// signalAgainAfter is how long the runtime gets for a kill.
	signalAgainAfter = 10 * time.Second
	// settleTime is how long the kernel gets to free what processes that have ended leave behind, such as sockets.
	settleTime = time.Second
	// largestSandbox is well above the 5 MiB that one has held in huge pages.
	largestSandbox = 16 * units.MiB
)

// kill is under way until its containers' processes have freed their memory.
type kill struct {
	memstats.Kill
	containers map[string]*cgroups.Group
	exit       *policy.Exit
	// total is the pod's at the kill.
	total units.Bytes
	// signalled is the last attempt, and freeing the last time that memory came free.
	signalled, freeing time.Time
	reported           bool
}

func (s *shared) mayKill() bool {
	return s.Holder.Holding() && (s.killsFast || s.options.Runtime != nil)
}

func (m *part) killAll(now time.Time) {
	if !m.mayKill() {
		return
	}
	for _, i := range m.plan.Kill {
		p := m.expendable[i]
		p.startKill(now, p.use.Held(), m.plan.Why())
	}
}

// followOOM makes a kill of the kernel's at the agent's bound one of the agent's, so that the pod ends in the same way.
func (p *pod) followOOM(now time.Time) {
	bound := p.oomAt
	p.oomAt = 0
	if bound > 0 && p.kill == nil && p.mayKill() {
		why := fmt.Sprintf("it reached its bound of %v before the agent could raise that: %v", bound, p.plan.Use)
		p.startKill(now, bound, why)
	}
}

// startKill kills the pod's containers. It spares the sandbox, so that a pod that stays keeps its address and its
// init containers do not run again.
func (p *pod) startKill(now time.Time, held units.Bytes, why string) {
	k := &kill{Kill: memstats.Kill{Victim: p.victim(held), Time: now, Why: why}, total: p.latest, freeing: now}
	k.containers, _ = p.Group.Containers() // A pod that has gone has none.
	for id, group := range k.containers {
		// The status names no sandbox, and may not name a container that has just restarted. Size tells them apart.
		named := slices.ContainsFunc(p.spec.Containers, func(c podtracker.Container) bool { return c.ID == id })
		if !named && useOf(group).Held() < max(largestSandbox, p.use.Held()/10) {
			group.Close()
			delete(k.containers, id)
		}
	}
	nothingToEnd := len(k.containers) == 0 && p.use.Shmem < policy.Negligible && held < largestSandbox
	if nothingToEnd {
		p.residue = held
		return
	}
	k.exit = p.plan.NewExit(now, p.use.Held()-p.use.Shmem)
	p.kill = k
	p.killed = now
	p.pinned.Kill(now, p.use.Shmem)
	p.signal(k, now)
	p.options.Killed(k.Disruption())
	p.unannounced = append(p.unannounced, p)
}

func (p *pod) signal(k *kill, now time.Time) {
	k.signalled = now
	for id, group := range k.containers {
		if p.killsFast {
			p.onSignalled(k, p.Holder.Kill(group))
			continue
		}
		go func() {
			ctx, cancel := context.WithTimeout(p.ctx, signalAgainAfter)
			defer cancel()
			err := p.options.Runtime.Kill(ctx, id)
			p.mu.Lock()
			defer p.mu.Unlock()
			p.onSignalled(k, err)
		}()
	}
}

func (p *pod) onSignalled(k *kill, err error) {
	switch {
	case err == nil:
		p.reporter.killErr = nil
		p.reportKill(k)
	case p.kill == k && hold.UnlessGone(err) != nil && !errors.Is(err, runtimes.ErrNoContainer):
		log := p.Log.With("pod", p.Name())
		resource.KeepError(&p.reporter.killErr, err, log.Error, "cannot kill a best-effort pod")
	}
}

// reportKill counts a death once, however many signals it took.
func (p *pod) reportKill(k *kill) {
	if !k.reported {
		k.reported = true
		p.reporter.killed(p.Log, k.Kill)
	}
}

// followKill reads the killed containers themselves, since the pod may have new ones by now.
// It returns what they have freed.
func (p *pod) followKill(now time.Time) (freed units.Bytes) {
	k := p.kill
	if k == nil {
		return 0
	}
	var left cgroups.MemoryUse
	for _, group := range k.containers {
		left = left.Plus(useOf(group))
	}
	freed = k.exit.Advance(now, left.Anon+left.Kernel)
	if freed > 0 {
		k.freeing = now
	}
	processesEnded := left.Anon == 0 && now.Sub(k.freeing) > settleTime
	switch {
	case left.Anon+left.Kernel < units.MiB || processesEnded:
		p.read()
		p.oomAt = 0
		p.pinned.Amount = p.use.Held() - p.use.Anon
		p.residue = p.use.Held()
		p.reportKill(k)
		p.endKill()
	case now.Sub(k.signalled) > signalAgainAfter && p.mayKill():
		p.signal(k, now)
	}
	return freed
}

func (p *pod) endKill() {
	if p.kill == nil {
		return
	}
	for _, group := range p.kill.containers {
		group.Close()
	}
	p.kill = nil
	p.unchecked = true
	p.unannounced = append(p.unannounced, p)
}
