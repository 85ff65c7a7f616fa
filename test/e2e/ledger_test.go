package e2e

import (
	"cmp"
	"math/rand/v2"
	"net/http"
	"strings"
	"syscall"
	"time"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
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

// withSecond adds a container with a limit of its own, or none for 0.
func withSecond(spec rig.Spec, limit units.Millicores) rig.Spec {
	second := rig.NewPod("").CPU(10, limit).Main()
	second.Name = "second"
	spec.Spec.Containers = append(spec.Spec.Containers, *second)
	return spec
}

func damagedLedger(r *rig.Rig) {
	launch := rig.Launch{Config: rig.NoDelay}
	pods := r.StartAll(withSecond(rig.NewPod("limited").CPU(200, 700), 400), rig.NewPod("unlimited").CPU(300, 0),
		rig.NewPod("besteffort"))
	var own []rig.State
	// The pods lose their label too, so that nothing but the ledger says that they were held.
	damage := func(script string) {
		agent := r.Acting(launch)
		own = labelAll(pods)
		for _, p := range pods {
			p.AwaitHeld()
		}
		agent.Stop(syscall.SIGKILL)
		r.Sh(`for f in /run/gleaner/*.json; do ` + script + `; done`)
		for _, p := range pods {
			p.Label("")
		}
	}
	asBefore := func() {
		for i, p := range pods {
			r.Must(p.Check(rig.Same(own[i])))
		}
	}

	for script, message := range map[string]string{
		`sed -i 's/"weight":/"weight":9/' $f`: "checksum does not match", `rm $f`: "not in the ledger",
	} {
		damage(script)
		agent := r.Acting(launch)
		expect(r, agent.Said(message) > 0, "after %s, the log lacks %q:\n%s", script, message, agent.Log())
		unlabelAll(pods, own)
		agent.Stop(syscall.SIGTERM)
		r.Must(r.LedgerIsEmpty())
	}

	damage(`echo garbage >$f`)
	out := restoreReleases(r, "3")
	expect(r, strings.Contains(out, "ledger is damaged"), "restore said:\n%s", out)
	asBefore()

	damage(`true`)
	restoreReleases(r, "3", "--state-dir", "/run/wrong")
	asBefore()
	r.Must(r.BurstableWeighs(true))
	r.Must(r.NoLedgerCopies())
	made, err := r.Glob(r.Ctx, "/run/wrong")
	expect(r, err == nil && len(made) == 0, "restore made %v: %v", made, err)
	restoreReleases(r, "3")
}

// noRecordAtAll holds a pod as an agent would that wrote no copy of its record, and whose files are gone.
func noRecordAtAll(r *rig.Rig) {
	p := r.Start(withSecond(rig.NewPod("limited").CPU(200, 700), 400))
	own := p.State()
	r.Must(cmp.Or(r.WriteFile(r.Ctx, p.Dir+"/cpu.idle", []byte("1")), r.SetQuota(own.Main().Dir, 10_000)))

	out, err := tryRestore(r)
	expect(r, err != nil && strings.Contains(out, "no sound record") && !strings.Contains(out, "is restored"),
		"restore without a cluster: %v\n%s", err, out)
	r.Must(cgroupIs(r, own.Main().Dir, atMost(own.Main().Limit()))())
	restoreReleases(r, "1", "--node-name", r.Name, "--kubeconfig", r.Kubeconfig)
	r.Must(cmp.Or(p.Check(rig.Same(own)), r.LedgerIsEmpty()))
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
	agent.AwaitPod(after, "is not enforced", func(pod stats.Pod) bool {
		return strings.Contains(pod.NotEnforced, "no space left")
	})
	agent.Ticks(2)
	r.Must(after.Check(rig.Same(own)))
	for _, folder := range []string{"state", "state/pids"} {
		expect(r, agent.Said(folder+"/writing.tmp: no space left") == 1,
			"the full disk was not logged once for %s:\n%s", folder, agent.Log())
	}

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
		expect(r, err == nil && ready == http.StatusOK && agent.Active() != nil,
			"a waiting agent is not ready, or acts: %d %v", ready, err)
	}
	expect(r, stranger.Stop(syscall.SIGTERM) == 0, "a waiting agent failed to stop:\n%s", stranger.Log())
	r.Must(p.Check(func(s rig.State) bool { return s.Idle && r.Admitted(s) }))
	first.Stop(syscall.SIGKILL)
	p.AwaitSame(own)
}
