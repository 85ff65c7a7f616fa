package e2e

import (
	"cmp"
	"fmt"
	"strconv"
	"syscall"
	"time"

	"gleaner.dev/gleaner/internal/resource/memory/memstats"
	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/bench/memory"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

func boundIs(p *rig.Pod, ok func(units.Bytes) bool) func() error {
	return func() error {
		bound, err := p.Bound()
		return cmp.Or(err, rig.Want(ok(bound), "%s has a bound of %v", p.Name, bound))
	}
}

// streamerStage has a streamer whose own limit is too high to save the service's cache.
type streamerStage struct {
	*memory.CacheStage
	r           *rig.Rig
	allocatable units.Bytes
	limit       units.Bytes
}

func newStreamerStage(r *rig.Rig) *streamerStage {
	s := &streamerStage{r: r, allocatable: limitPods(r), limit: 4 * units.GiB}
	size := s.allocatable / 3
	if r.V2 { // The guest's disk is small.
		size = 100 * units.MiB
	}
	r.Cleanup(r.ClearDisk)
	s.CacheStage = memory.NewCacheStage(r, s.allocatable, size, s.limit)
	return s
}

func (s *streamerStage) bounded() error {
	return boundIs(s.Streamer.Pod, func(bound units.Bytes) bool {
		return bound > s.allocatable/2 && bound < s.allocatable-s.Size.Share(s.Kept())
	})()
}

// free checks that the streamer has what the kubelet set.
func (s *streamerStage) free() error {
	return boundIs(s.Streamer.Pod, func(bound units.Bytes) bool {
		return bound == s.limit && !s.r.V2 || bound == units.NoLimit && s.r.V2
	})()
}

func (s *streamerStage) resize(limit units.Bytes) {
	s.limit = limit
	s.Streamer.ResizeMemory(limit)
	s.r.Eventually("the resize is done", func() error {
		applied := s.Streamer.Object().Status.ContainerStatuses[0].Resources.Limits.Memory()
		return rig.Want(applied.CmpInt64(int64(limit)) == 0, "the limit is %v", applied)
	})
}

// keepsItsCache fails only for a loss that is the agent's. A virtual machine's host may take cache too.
func (s *streamerStage) keepsItsCache(agent *rig.Agent) func() error {
	hits := s.r.LimitHits()
	return func() error {
		kept := s.KeptFrom(hits, units.Bytes(agent.Metrics().Of("memory_cache_taken_bytes_total")))
		return rig.Want(kept > 98, "it has %v, and kubepods has reached its limit %d times", kept, s.r.LimitHits()-hits)
	}
}

func cacheStays(r *rig.Rig) {
	agent := r.Acting(rig.Launch{}) // It sees the service map its file, just before the streamer starts.
	s := newStreamerStage(r)
	// A Job that has ended has left some cache, which the streamer must not push out: the kernel would take the service's
	// too.
	ended := r.StartHolders(rig.Holding("ended", 0).BE().OnDisk())[0]
	r.Must(ended.Read(rig.DiskDir+"/input", s.allocatable/12, 1))
	r.Remove(ended.Pod)
	r.Must(s.free())
	stop := r.Throughout("the service keeps its cache", s.keepsItsCache(agent))
	// A daemon deletes a file just then. That hides the streamer's growth in the machine's figures, and leaves it
	// pages that a virtual machine has at hand, which it fills thirty times as fast.
	r.Sh(`truncate -s "$2" "$1"; cat "$1" >/dev/null; rm "$1"`, node.ScratchDir+"/log",
		strconv.FormatInt(int64(2*s.Size), 10))
	s.Stream()
	r.Eventually("the streamer is bounded", s.bounded)
	r.Must(s.Streamer.Read(rig.DiskDir+"/another", s.allocatable, 1))
	// Its heap takes the place of its cache, and does not stall.
	rounds := 5
	if r.Kind == node.Virtual {
		rounds = 1
	}
	for range rounds {
		r.Must(s.Streamer.Hold(s.allocatable/3, 0))
		r.Must(s.Streamer.Hold(0, 0))
		// Its cache comes back, and the next round meets the kernel's figures at another age.
		time.Sleep(700 * time.Millisecond)
	}
	stop()
	awaitMemory(r, agent, "it is reported", func(m *memstats.Figures) bool {
		return m.Confined == 1 && m.Kills == 0 && m.Use.BECache > s.allocatable/3
	})
	files, err := r.Glob(r.Ctx, "/run/gleaner/memory/pod-*.json")
	r.Must(cmp.Or(err, rig.Want(len(files) == 1, "the ledger has %v", files)))

	repairs := agent.Metrics().Of("drift_repairs_total")
	r.Must(r.WriteFile(r.Ctx, r.MemoryFile(s.Streamer.Dir, r.BoundFile()), []byte(strconv.FormatInt(int64(s.limit), 10))))
	r.Eventually("another writer's bound is repaired", s.bounded)
	r.Eventually("that is counted", func() error {
		return rig.Want(agent.Metrics().Of("drift_repairs_total") > repairs, "it is not")
	})

	noErrorsLogged(r, agent)
	expect(r, agent.Stop(syscall.SIGTERM) == 0, "the agent failed")
	r.Must(cmp.Or(s.free(), r.LedgerIsEmpty(), r.NoLedgerCopies()))
	r.Eventually("without the agent the service loses its cache", func() error {
		return rig.Want(s.Kept() < 50, "it has %v", s.Kept())
	})
}

func boundsAreGivenBack(r *rig.Rig) {
	s := newStreamerStage(r)
	s.Stream()
	// While the streamer is free the service may lose its cache, and with no requests it does not take that back.
	bounded := boundIs(s.Streamer.Pod, func(bound units.Bytes) bool { return bound < s.allocatable })
	step := func(what string, do, undo func()) {
		r.Helper()
		r.Eventually("the streamer is bounded before "+what, bounded)
		do()
		r.Eventually("the bound is given back after "+what, s.free)
		undo()
	}
	agent := r.Acting(rig.Launch{})
	start := func() { agent = r.Acting(rig.Launch{}) }
	step("a new label", func() { s.Streamer.Label("") }, func() { s.Streamer.Label("BE") })
	step("a change of mode", func() { setNodeMode(r, "observe") }, func() { setNodeMode(r, "") })
	for _, limit := range []units.Bytes{5 * units.GiB, 3500 * units.MiB} {
		r.Eventually("the streamer is bounded", bounded)
		s.resize(limit)
		step(fmt.Sprint("a resize to ", limit), func() { agent.Stop(syscall.SIGTERM) }, start)
	}
	step("a crash and a restore", func() {
		agent.Stop(syscall.SIGKILL)
		r.Must(bounded())
		restoreReleases(r, "1")
	}, start)
	step("a crash, a resize and a restore", func() {
		agent.Stop(syscall.SIGKILL)
		if !r.V2 { // On v2 the idle class stands in the way of a resize, until the restore.
			r.Must(r.WriteFile(r.Ctx, s.Streamer.Dir+"/cpu.idle", []byte("0")))
			s.resize(6 * units.GiB)
		}
		restoreReleases(r, "1")
	}, start)
	step("a crash that takes the ledger", func() {
		agent.Stop(syscall.SIGKILL)
		r.Sh("rm -r /run/gleaner/memory")
		start()
		agent.Stop(syscall.SIGTERM)
	}, func() {})
	r.Must(cmp.Or(r.LedgerIsEmpty(), r.NoLedgerCopies()))

	// An agent leaves quotas to its successor, but no bound.
	old := r.Deploy()
	r.Cleanup(r.Undeploy)
	step("the agent's pod is deleted", func() {
		patchDaemonSet(r, `{"containers":[{"name":"gleaner","image":"gleaner:missing"}]}`)
		r.Remove(old.Pod)
		time.Sleep(time.Second)
		r.Must(cgroupIs(r, s.Streamer.Dir, func(g rig.Cgroup) bool { return g.Idle })())
	}, func() { r.Kube("-n", rig.AgentNamespace, "rollout", "undo", "daemonset", "gleaner"); r.Deployed() })
}

// outgrownBound stalls the agent, so that a BE pod reaches its bound: v1 kills it there, and v2 slows it.
func outgrownBound(r *rig.Rig) {
	s := newStreamerStage(r)
	agent := r.Acting(rig.Launch{})
	s.Stream()
	r.Eventually("the streamer is bounded", s.bounded)
	hits, taken := r.LimitHits(), agent.Status().Memory.CacheTaken
	r.Must(agent.Process.Signal(syscall.SIGSTOP))
	grown := make(chan error, 1)
	go func() { grown <- s.Streamer.Hold(2*s.allocatable, 0) }()
	if r.V2 {
		r.Eventually("it has no cache left", func() error {
			anon := r.MemoryStat(s.Streamer.Dir, "rss", "anon")
			return boundIs(s.Streamer.Pod, func(bound units.Bytes) bool { return anon > bound-16*units.MiB })()
		})
	} else {
		expect(r, awaitEnd(r, s.Streamer.Pod).Reason == "OOMKilled", "the kernel did not kill it")
	}
	expect(r, s.KeptFrom(hits, taken) > 98, "the service has %v of its cache", s.Kept())
	r.Must(agent.Process.Signal(syscall.SIGCONT))
	r.Logf("%s", awaitEvent(r, s.Streamer.Name, "KilledForMemory").Message)
	expect(r, <-grown != nil, "the pod got twice the node's memory")
	r.Must(s.Service.Running())
}
