package e2e

import (
	"syscall"
	"time"

	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

// runtimeComesBack ends the one container that the agent was asking a hung runtime about.
func runtimeComesBack(r *rig.Rig) {
	agent := r.Acting(rig.Launch{Config: rig.NoDelay})
	p, own := heldPod(r, rig.NewPod("asleep"))
	isUp := func(want float64) func() error {
		return func() error { return rig.Want(agent.Metrics().Of("runtime_up") == want, "it is not") }
	}
	containerd := r.Service(node.Containerd)
	r.Cleanup(func() { r.Must(containerd.Signal(r.Ctx, syscall.SIGCONT)) })
	r.Must(containerd.Signal(r.Ctx, syscall.SIGSTOP))
	p.Label("")
	r.Eventually("the runtime is down", isUp(0))
	r.Sh(`kill -s KILL $(cat "$1/cgroup.procs")`, own.Main().Dir)
	r.Eventually("the container's cgroup is removed", func() error {
		_, err := r.Run(r.Ctx, "rmdir", own.Main().Dir)
		return err
	})
	r.Eventually("the ledger has no pod", func() error {
		files, err := r.Glob(r.Ctx, "/run/gleaner/pod-*")
		return rig.Want(err == nil && len(files) == 0, "it has %v: %v", files, err)
	})
	agent.Ticks(16) // A call that was under way has timed out, and so has its backoff.
	r.Must(isUp(0)())
	r.Must(containerd.Signal(r.Ctx, syscall.SIGCONT))
	r.Within(20*time.Second, "the runtime is up", isUp(1))
}
