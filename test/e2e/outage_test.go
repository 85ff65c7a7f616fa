package e2e

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

func fallbacks(r *rig.Rig) {
	p := r.Start(rig.NewPod("hog", "spin").CPU(300, 0))
	own := p.State()
	p.Label("BE")
	for _, c := range []struct {
		mounts, named string
		target        float64
		held          func(rig.State) bool
	}{{
		mounts: r.HideIdleClass(),
		named:  "no cpu.idle", target: 70,
		held: func(s rig.State) bool { return !s.Idle && s.Weight == r.WeightOf(0) && r.Admitted(s) },
	}, {
		mounts: "mount -o remount,bind,ro $(readlink -f " + path.Dir(r.Kubepods) + ")",
		named:  "read-only", target: 70,
		held: func(s rig.State) bool {
			return !s.Idle && s.Weight == own.Weight && s.Main().Stored.Limit() > 5*r.Minimum()
		},
	}, {
		mounts: "mount -t tmpfs none /run/containerd",
		named:  "no runtime socket", target: 97,
		held: func(s rig.State) bool { return s.Idle && s.Main().Stored == own.Main().Stored },
	}} {
		agent := r.Acting(rig.Launch{Mounts: c.mounts, Config: rig.NoDelay})
		p.Await("is held back and has grown, with "+c.named, func(s rig.State) bool {
			return c.held(s) && s.Main().Limit() > 5*r.Minimum()
		})
		status := agent.Status()
		named := slices.ContainsFunc(status.Platform.Fallbacks, func(text string) bool {
			return strings.Contains(text, c.named)
		})
		expect(r, named && agent.Said(c.named) == 1 && float64(status.Target) == c.target,
			"with %s, the status is %+v", c.named, status)
		noErrorsLogged(r, agent)
		expect(r, agent.Stop(syscall.SIGTERM) == 0, "the release failed:\n%s", agent.Log())
		r.Must(cmp.Or(p.Check(rig.Same(own)), r.LedgerIsEmpty()))
	}
}

func runtimeOutage(r *rig.Rig) {
	agent := r.Acting(rig.Launch{Config: rig.NoDelay})
	pods := r.StartAll(rig.NewPod("hung").CPU(100, 0), rig.NewPod("away").CPU(100, 0))
	own := []rig.State{pods[0].State(), pods[1].State()}
	containerd := r.Service(node.Containerd)
	heldDirectly := func(i int) {
		pods[i].Label("BE")
		r.Eventually("the pod is held back without the runtime", func() error {
			return cmp.Or(cgroupIs(r, pods[i].Dir, isIdle)(), cgroupIs(r, own[i].Main().Dir, atMost(r.Size()))())
		})
		agent.Ticks(2)
	}

	r.Cleanup(func() { _ = containerd.Signal(r.Ctx, syscall.SIGCONT) })
	r.Must(containerd.Signal(r.Ctx, syscall.SIGSTOP))
	heldDirectly(0)
	r.Must(containerd.Signal(r.Ctx, syscall.SIGCONT))
	pods[0].AwaitHeld()

	stopService(r, node.Containerd)
	r.Sh(`rm -f "$1"`, node.ContainerdSocket)
	heldDirectly(1)
	pods[0].Label("")
	r.Eventually("a release does not wait for the runtime",
		cgroupIs(r, own[0].Main().Dir, func(g rig.Cgroup) bool { return g.Limit() == 0 }))
	expect(r, agent.Metrics().Of("runtime_up") == 0, "the runtime is called up")
	r.Must(containerd.Start(r.Ctx))
	pods[1].AwaitHeld()
	pods[0].AwaitSame(own[0])

	r.Start(rig.NewPod("after").BE()).AwaitHeld()
	after := agent.Metrics()
	expect(r, after.Of("late_ticks_total") == 0 && after.Of("runtime_up") == 1, "after the outage: %v", after)
	expect(r, agent.Said("does not answer") <= 2 && agent.Said("answers again") >= 1,
		"the outage was logged as:\n%s", agent.Log())
}

func apiServerOutage(r *rig.Rig) {
	agent := r.Acting(rig.Launch{Config: rig.NoDelay})
	load := pausedLoad(r)
	loadDir := load.State().Main().Dir
	hog, hogOwn := heldPod(r, rig.NewPod("hog", "spin"))
	leaver, leaverOwn := heldPod(r, rig.NewPod("leaver"))
	awaitGrowth(r, hog)

	server := stopService(r, node.APIServer)
	r.Sh(`kill -s CONT $(cat "$1/cgroup.procs")`, loadDir)
	r.Eventually("the hog is cut without the API server", cgroupIs(r, hogOwn.Main().Dir, atMost(r.Minimum())))
	r.Sh(`kill -s STOP $(cat "$1/cgroup.procs")`, loadDir)
	r.Eventually("the hog grows without the API server", cgroupIs(r, hogOwn.Main().Dir, above(5*r.Minimum())))
	defer r.Throughout("the hog stays in the idle class", cgroupIs(r, hog.Dir, isIdle))()

	// The agent sleeps through a change and a second restart. The server then has no history to
	// replay, so the watch expires and the agent must list anew.
	r.Must(agent.Process.Signal(syscall.SIGSTOP))
	r.Must(server.Start(r.Ctx))
	leaver.Label("")
	r.Must(server.Restart(r.Ctx))
	r.Must(agent.Process.Signal(syscall.SIGCONT))
	r.Within(2*time.Minute, "the agent catches up", func() error { return leaver.Check(rig.Same(leaverOwn)) })
	expect(r, agent.Said(`going on from the last known state" watch=pods`) == 1,
		"the outage was logged as:\n%s", agent.Log())
}

// awaitEveryTick waits until InfluxDB has a cpu_quota point for each tick so far, from since on.
func awaitEveryTick(r *rig.Rig, agent *rig.Agent, database string, since time.Time, firstCycle float64) {
	r.Helper()
	last := agent.Metrics().Of("ticks_total")
	r.Within(2*time.Minute, "every tick is in InfluxDB", func() error {
		time.Sleep(time.Second)
		rows := query(r,
			fmt.Sprintf(`SELECT count(cycle) FROM %q.."cpu_quota" WHERE time >= %d AND cycle >= %.0f AND cycle <= %.0f`,
				database, since.UnixNano(), firstCycle, last))
		return rig.Want(len(rows) == 1 && number(r, rows[0], "count") == last-firstCycle+1,
			"it has %v of %v", rows, last-firstCycle+1)
	})
}

// influxFaults shows what a real server can. The other answers are in the tests of pkg/stats.
func influxFaults(r *rig.Rig) {
	began := time.Now()
	r.Start(rig.NewPod("be").BE())
	agent := r.Acting(rig.Launch{
		Args:   []string{"--influx-url", r.InfluxURL, "--influx-bucket", "later"},
		Config: "stats: {containerInterval: 1s, hpContainers: true}",
	})
	hp := r.Start(rig.NewPod("hp"))
	awaitLog(r, agent, `create the bucket or database`)
	query(r, `CREATE DATABASE later`)
	awaitEveryTick(r, agent, "later", began, 1)

	influx := r.Service(node.InfluxDB)
	r.Cleanup(func() { _ = influx.Signal(r.Ctx, syscall.SIGCONT) })
	r.Must(influx.Signal(r.Ctx, syscall.SIGSTOP))
	agent.Ticks(17)
	r.Must(influx.Signal(r.Ctx, syscall.SIGCONT))
	awaitEveryTick(r, agent, "later", began, 1)
	rows := query(r, `SELECT * FROM "later".."container_cpu" WHERE wclass = 'HP' LIMIT 1`)
	expect(r, len(rows) == 1 && rows[0]["pod_name"] == hp.Name, "HP containers were asked for, and it has %v", rows)
	after := agent.Metrics()
	expect(r, after.Of("late_ticks_total")+after.Of("influx_dropped_points_total") == 0,
		"late ticks or lost points: %v", after)
	agent.Stop(syscall.SIGTERM)

	// A field that already has another type makes the server refuse the settings point, and only that.
	query(r, `CREATE DATABASE clash`)
	query(r, `SELECT cycle AS "mode" INTO "clash".."settings" FROM "later".."cpu_quota"`)
	began = time.Now()
	agent = r.Acting(rig.Launch{Args: []string{"--influx-url", r.InfluxURL, "--influx-bucket", "clash"}})
	agent.Ticks(6)
	awaitEveryTick(r, agent, "clash", began, 1)
	expect(r, agent.Metrics().Of("influx_dropped_points_total") == 1 && agent.Said("refused a point") == 1,
		"one bad point:\n%s", agent.Log())
}
