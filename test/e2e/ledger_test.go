package e2e

import (
	"cmp"
	"math/rand/v2"
	"net/http"
	"strings"
	"syscall"
	"time"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

func sigkill(r *rig.Rig) {
	launch := rig.Launch{Config: rig.NoDelay}
	agent := r.Acting(launch)
	stayer, stayerOwn := heldPod(r, limited(r, "stayer"))
	flipper, flipperOwn := heldPod(r, rig.NewPod("flipper").CPU(200, 700))
	awaitLimit(r, stayer)
	stayerWrites := r.WatchWrites(stayer.Dir)

	agent.Stop(syscall.SIGKILL)
	flipper.Label("")
	agent = r.Acting(launch)
	flipper.AwaitSame(flipperOwn)
	agent.Ticks(3)
	expect(r, len(stayerWrites()) == 0, "adoption wrote to %v", stayerWrites())

	// Holding and releasing take some tens of milliseconds, which is where these kills fall.
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 16 {
		flipper.Label([]string{"BE", ""}[round%2])
		time.Sleep(time.Duration(random.IntN(30)) * time.Millisecond)
		agent.Stop(syscall.SIGKILL)
		agent = r.Spawned(launch)
		awaitLog(r, agent, "acting on the node")
		if round%2 == 1 {
			flipper.AwaitSame(flipperOwn)
		} else if round%4 == 0 {
			flipper.AwaitHeld()
		}
	}
	expect(r, agent.Stop(syscall.SIGTERM) == 0, "the release failed:\n%s", agent.Log())
	r.Must(cmp.Or(stayer.Check(rig.Same(stayerOwn)), flipper.Check(rig.Same(flipperOwn)), r.LedgerIsEmpty()))
}

func damagedLedger(r *rig.Rig) {
	launch := rig.Launch{Config: rig.NoDelay}
	pods := r.StartAll(rig.NewPod("limited").CPU(200, 700), rig.NewPod("unlimited").CPU(300, 0), rig.NewPod("besteffort"))
	var own []rig.State
	damage := func(script string) {
		agent := r.Acting(launch)
		own = labelAll(pods)
		for _, p := range pods {
			p.AwaitHeld()
		}
		agent.Stop(syscall.SIGKILL)
		r.Sh(`for f in /run/gleaner/*; do ` + script + `; done`)
	}

	for script, message := range map[string]string{
		`truncate -s 40 $f`:                   "ledger is damaged",
		`sed -i 's/"weight":/"weight":9/' $f`: "checksum does not match",
		`case $f in */pod-*) rm $f;; esac`:    "not in the ledger",
	} {
		damage(script)
		agent := r.Acting(launch)
		expect(r, agent.Said(message) > 0, "after %s, the log lacks %q:\n%s", script, message, agent.Log())
		unlabelAll(pods, own)
		r.Eventually("the ledger is empty", r.LedgerIsEmpty)
		agent.Stop(syscall.SIGTERM)
	}

	damage(`echo garbage >$f`)
	out := r.Sh(node.AgentPath + " restore")
	expect(r, strings.Contains(out, "ledger is damaged") && strings.Contains(out, "pods released: 3"), "restore said:\n%s", out)
	for i, p := range pods {
		// Without the spec, a pod's weight is worked out from its containers', which may round otherwise.
		r.Must(p.Check(func(s rig.State) bool {
			s.Weight, own[i].Weight = min(s.Weight, 2), min(own[i].Weight, 2)
			return rig.Same(own[i])(s)
		}))
	}
}

func fullDisk(r *rig.Rig) {
	r.Sh(`mkdir -p /run/small; mount -t tmpfs -o size=64k none /run/small`)
	r.Cleanup(func() { r.Sh(`umount /run/small`) })
	pods := r.StartAll(rig.NewPod("before").CPU(100, 600), rig.NewPod("after").CPU(100, 600))
	before, after := pods[0], pods[1]
	own := after.State()
	agent := r.Acting(rig.Launch{Config: rig.NoDelay, Args: []string{"--state-dir", "/run/small/state"}})
	before.Label("BE")
	before.AwaitHeld()

	const fill = `cat /dev/zero >>/run/small/filler 2>/dev/null || true`
	r.Sh(fill)
	after.Label("BE")
	agent.AwaitPod(after, "is not enforced", func(pod stats.Pod) bool { return strings.Contains(pod.NotEnforced, "no space left") })
	agent.Ticks(2)
	r.Must(after.Check(rig.Same(own)))
	expect(r, agent.Said("no space left") == 1, "the full disk was not logged once:\n%s", agent.Log())

	before.Label("")
	before.AwaitSame(own)
	r.Sh(`rm /run/small/filler`)
	after.AwaitHeld()
	r.Sh(fill)
	expect(r, agent.Stop(syscall.SIGTERM) == 0, "the release failed:\n%s", agent.Log())
	r.Must(after.Check(rig.Same(own)))
}

func twoAgents(r *rig.Rig) {
	first := r.Acting(rig.Launch{Config: rig.NoDelay})
	p, own := heldPod(r, rig.NewPod("asleep").CPU(100, 600))
	second := r.Spawned(rig.Launch{Args: []string{"--dry-run"}})
	stranger := r.Spawned(rig.Launch{Args: []string{"--dry-run", "--state-dir", "/run/another"}})
	for _, agent := range []*rig.Agent{second, stranger} {
		awaitLog(r, agent, "another agent is acting")
	}
	first.Ticks(2)
	for _, agent := range []*rig.Agent{second, stranger} {
		ready, _, err := agent.Get("/readyz")
		expect(r, err == nil && ready == http.StatusOK && agent.Active() != nil, "a waiting agent is not ready, or acts: %d %v", ready, err)
	}
	expect(r, stranger.Stop(syscall.SIGTERM) == 0, "a waiting agent failed to stop:\n%s", stranger.Log())
	r.Must(p.Check(func(s rig.State) bool { return s.Idle && r.Admitted(s) }))
	first.Stop(syscall.SIGKILL)
	p.AwaitSame(own)
}
