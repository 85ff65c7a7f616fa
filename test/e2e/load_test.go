package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"time"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/rig"
)

// procStat plays a /proc/stat whose counters do what a healthy kernel's cannot be made to.
type procStat struct {
	r                 *rig.Rig
	user, idle, steal int // hundredths of a second, on each CPU
	linked            bool
}

func (s *procStat) write() {
	if !s.linked {
		s.r.Sh("mkdir -p /run/fakeproc; ln -sf /proc/meminfo /proc/diskstats /proc/sys /run/fakeproc")
		s.linked = true
	}
	var text strings.Builder
	for id := range s.r.CPUs {
		fmt.Fprintf(&text, "cpu%d %d 0 0 %d 0 0 0 %d 0 0\n", id, s.user, s.idle, s.steal)
	}
	s.r.Must(s.r.WriteFile(s.r.Ctx, "/run/fakeproc/stat", []byte(text.String())))
}

func badLoadFigures(r *rig.Rig) {
	stat := &procStat{r: r, user: 1e6, idle: 1e6}
	stat.write()
	agent := r.Acting(rig.Launch{
		Config: "cpu: {admissionDelay: 0s, targetUtilization: 95%}", Args: []string{"--procfs", "/run/fakeproc"},
	})
	p, own := heldPod(r, rig.NewPod("asleep"))
	// step moves the counters just after a tick, and returns the status after the next one.
	step := func(user, idle, steal int) *rig.Status {
		stat.user, stat.idle, stat.steal = stat.user+user, stat.idle+idle, stat.steal+steal
		stat.write()
		agent.Ticks(1)
		return agent.Status()
	}
	expectLoad := func(status *rig.Status, total, stolen units.Percent) {
		r.Helper()
		expect(r, status.Load != nil && status.Load.Total == total && status.Load.Stolen == stolen,
			"the load is %+v, not %v with %v stolen", status.Load, total, stolen)
	}
	agent.Ticks(1)
	step(75, 25, 0)
	steady := step(75, 25, 0)
	expectLoad(steady, 75, 0)
	room := steady.Budget
	expect(r, room == r.Size()/5, "at 75%% load the budget is %v", room)
	stop := r.Throughout("the quota does not spike", cgroupIs(r, own.Main().Dir, atMost(room)))

	for name, move := range map[string][3]int{
		"backwards": {-5000, -5000, 0}, "idle jumps": {0, 1e5, 0}, "frozen": {0, 0, 0},
	} {
		status := step(move[0], move[1], move[2])
		expect(r, status.Budget == room && status.Load == nil,
			"%s: the budget went from %v to %v, with a load of %+v", name, room, status.Budget, status.Load)
	}
	robbed := step(10, 10, 80)
	expectLoad(robbed, 10, 80)
	budget := robbed.Budget
	expect(r, budget == r.Size()/20, "at 10%% load and 80%% steal the budget is %v", budget)

	// The node was idle during a stall, but that is old news by its end.
	late := agent.Metrics().Of("late_ticks_total")
	r.Must(agent.Process.Signal(syscall.SIGSTOP))
	time.Sleep(4 * time.Second)
	stat.idle += 400
	stat.write()
	r.Must(agent.Process.Signal(syscall.SIGCONT))
	r.Eventually("the late tick is counted", func() error {
		return rig.Want(agent.Metrics().Of("late_ticks_total") == late+1, "it is not")
	})
	expect(r, agent.Status().Budget == budget,
		"after a stall the budget went from %v to %v", budget, agent.Status().Budget)
	stop()
	p.Label("")
	p.AwaitSame(own)
}

func cpuOfflineAndClockJump(r *rig.Rig) {
	agent := r.Acting(rig.Launch{Config: rig.NoDelay})
	hog, own := heldPod(r, rig.NewPod("hog", "spin"))
	awaitGrowth(r, hog)

	const online = "/sys/devices/system/cpu/cpu1/online"
	r.Cleanup(func() { r.Sh("echo 1 >" + online) })
	r.Sh("echo 0 >" + online)
	awaitPool(r, agent, r.Size()-units.Core)
	agent.Ticks(1)
	r.Must(cgroupIs(r, own.Main().Dir, atMost(r.Size()-units.Core))())
	r.Sh("echo 1 >" + online)
	awaitPool(r, agent, r.Size())

	r.Start(rig.NewPod("load", "spin").CPU(r.Size()/2, 0))
	r.Eventually("the hog is cut", cgroupIs(r, own.Main().Dir, atMost(r.Minimum())))
	defer r.Throughout("the quota does not spike", cgroupIs(r, own.Main().Dir, atMost(2*r.Minimum())))()
	for _, jump := range []string{"+10 minutes", "-10 minutes"} {
		r.Sh(`date -s "$1"`, jump)
		agent.Ticks(3)
		code, body, err := agent.Get("/healthz")
		load := agent.Status().Load
		expect(r, code == 200 && load != nil && load.Total > 80 && load.Total <= 100,
			"after %s: %s %v, load %+v", jump, body, err, load)
	}
}
