package bench

import (
	"path"
	"strconv"

	"gleaner.dev/gleaner/test/rig"
)

// floor is a spinner on every CPU, in an idle cgroup beside kubepods, so that no CPU halts in its turns.
type floor struct {
	// hidden is set if agents take the spinner for batch work. Otherwise they would cut batch work
	// to make room for it, and so it takes no turns beside an agent.
	hidden bool
	stop   func()
}

// startFloor books the spinner's time to a sleeping BE pod, where cgroup v1 counts time in a tree of its own.
func (b *bench) startFloor() floor {
	dir := b.Pick("/sys/fs/cgroup/cpu/awake", "/sys/fs/cgroup/awake")
	const inIdleCgroup = `mkdir "$1"; echo 1 >"$1/cpu.idle"; echo $$ >"$1/cgroup.procs"; shift; exec "$@"`
	process, err := b.Spawn(b.Ctx, "sh", "-ec", inIdleCgroup,
		"sh", dir, "workload", "spin", "-pin", "-script", scriptFile, "-side", string(floorSide))
	b.Must(err)
	var f floor
	var pods []*rig.Pod
	if _, err := b.ReadFile(b.Ctx, "/sys/fs/cgroup/cpu/cpuacct.usage"); err != nil && !b.V2 {
		pods = b.StartAll(rig.NewPod("floor").BE().With(b.BE.put))
		b.Must(b.WriteFile(b.Ctx, path.Dir(b.usageFile(pods[0].Dir))+"/cgroup.procs", []byte(strconv.Itoa(process.PID))))
		f.hidden = true
	}
	f.stop = func() {
		end(b.Rig, process)
		b.Sh(`rmdir "$1"`, dir)
		b.Remove(pods...)
	}
	return f
}
