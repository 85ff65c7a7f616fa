package e2e

import (
	"path"
	"syscall"
	"time"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/rig"
)

// busyDaemonsGetTheirCPU runs a process beside the node's daemons that wants every CPU. By weight alone, BE work would
// keep much of them.
func busyDaemonsGetTheirCPU(r *rig.Rig) {
	agent := r.Acting(rig.Launch{Config: "cpu: {admissionDelay: 0s}"})
	hog, _ := heldPod(r, rig.NewPod("hog", "spin"))
	share := func(dir string) units.Percent {
		before, began := cpuUsed(r, dir), time.Now()
		time.Sleep(time.Second)
		return units.Rate(cpuUsed(r, dir)-before, time.Since(began)).PercentOf(r.Size())
	}
	r.Eventually("batch work fills the node", func() error {
		got := share(hog.Dir)
		return rig.Want(got > 60, "it has %v", got)
	})

	daemons := path.Join(path.Dir(r.Kubepods), r.Pick("system", "system.slice"))
	daemon, err := r.Spawn(r.Ctx, "workload", "spin")
	r.Must(err)
	r.Cleanup(func() { r.Must(daemon.Signal(syscall.SIGKILL)) })
	// The budget leaves them 3% of the node more at each tick.
	r.Within(90*time.Second, "the daemons have most of the node", func() error {
		got := share(daemons)
		return rig.Want(got > 70, "they have %v", got)
	})
	r.Eventually("CPU used outside all pods is reported apart", func() error {
		m := agent.Metrics()
		system, hp := m.Of(`cpu_use_ratio{by="system"}`), m.Of(`cpu_use_ratio{by="hp"}`)
		return rig.Want(system > 0.8 && hp < 0.1, "system is %v and HP %v", system, hp)
	})
}
