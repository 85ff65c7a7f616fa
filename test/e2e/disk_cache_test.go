package e2e

import (
	"cmp"
	"slices"
	"syscall"
	"time"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

func unwrittenOf(r *rig.Rig, p *rig.Pod) units.Bytes {
	return r.MemoryStat(p.Dir, "dirty", "file_dirty") + r.MemoryStat(p.Dir, "writeback", "file_writeback")
}

// startCachedWriter waits until it has far more unwritten than the agent would let it have.
func startCachedWriter(r *rig.Rig, disk *rig.Disk, options ...string) *rig.Pod {
	r.Helper()
	// The file is larger than the kernel lets the cache get ahead of the disk.
	size := map[node.Kind]units.Bytes{node.Namespace: 4 * units.GiB, node.Virtual: units.GiB * 5 / 4}[r.Kind]
	writer := startFio(r, disk.Fio("writer", size, slices.Concat(rig.CachedWrites, options)...))
	r.Eventually("the writer has a backlog", func() error {
		unwritten := unwrittenOf(r, writer)
		return rig.Want(unwritten > 200*units.MiB, "it has %v", unwritten)
	})
	return writer
}

// cachedWritesAreHeldBack gives the ratio much room. The benchmark has the exact one.
func cachedWritesAreHeldBack(r *rig.Rig) {
	const span = 10 * time.Second
	disk := r.Disk()
	service := disk.Serve(rig.RandomRead)
	writer := startCachedWriter(r, disk)
	own := writer.State()
	var harmed time.Duration
	r.Eventually("the writer harms the service", func() error {
		harmed = latencyOf(r, service, span/2).P99
		least := map[node.Kind]time.Duration{node.Namespace: 10 * time.Millisecond, node.Virtual: 200 * time.Millisecond}
		return rig.Want(harmed > least[r.Kind], "its p99 is %v", harmed)
	})

	agent := r.Acting(rig.Launch{Config: rig.SpareDisks + rig.NoDelay})
	r.Eventually("the service is protected, and the writer goes on with little unwritten", func() error {
		before := disk.Moved()
		protected := latencyOf(r, service, span)
		moved, unwritten := disk.Moved()-before, unwrittenOf(r, writer)
		r.Logf("the p99 is %v beside the writer, and %v under the agent; %v moved", harmed, protected.P99, moved)
		held := agent.Status().Disk.HeldBack
		return cmp.Or(rig.Want(protected.P99 < harmed/3 && protected.Lost == 0, "it has %+v", protected),
			rig.Want(moved > 40*units.MiB && unwritten < 128*units.MiB, "%v moved, and %v is unwritten", moved, unwritten),
			rig.Want(len(held) == 1 && held[0].Cached, "held back are %+v", held))
	})
	noErrorsLogged(r, agent)

	agent.Stop(syscall.SIGTERM)
	bound, err := writer.Bound()
	left := writer.State().Main()
	r.Must(cmp.Or(err, disk.Limited(writer, rig.NoLimits)(),
		rig.Want(bound == units.NoLimit && left.Limit() == 0, "it is left with %v and %v", bound, left),
		rig.Want(left.Dir == own.Main().Dir, "the writer has restarted")))
}

// journalKeepsGoing holds a writer at the floor, where a limit stalls a journal most. It syncs too, now and then, as
// a job that saves its results does.
func journalKeepsGoing(kind rig.FileSystem) func(*rig.Rig) {
	return func(r *rig.Rig) {
		const span = 15 * time.Second
		disk := r.Format(r.SpareDisk(0), kind)
		service := disk.Serve(rig.LogSync)
		longest := func() time.Duration {
			trace, err := service.Load(span, "-timeout=10s")
			r.Must(err)
			return slices.Max(trace.Took)
		}
		writer := startCachedWriter(r, disk, "--fsync=300")
		plain := longest()

		agent := r.Acting(rig.Launch{Config: rig.SpareDisks + "mode: suppress\ncpu: {admissionDelay: 0s, minQuota: 50%}"})
		r.Eventually("the backlog has gone, and the writer has a limit", func() error {
			unwritten := unwrittenOf(r, writer)
			return cmp.Or(rig.Want(unwritten < 64*units.MiB, "it has %v", unwritten),
				disk.Limited(writer, func(l units.DiskRates) bool { return l.Write.Ops > 0 })())
		})
		held := longest()
		r.Logf("the longest sync took %v with no agent, and %v under it", plain, held)
		expect(r, held < plain, "the agent stalls the service")

		// The runtime does this whenever it unmounts a container.
		r.Sh(`timeout -s KILL 30 sync -f "$1"`, disk.Dir)
		noErrorsLogged(r, agent)
	}
}

// growingHeapSurvivesASmallCache would be killed on v1 by a limit that kept the cache small.
func growingHeapSurvivesASmallCache(r *rig.Rig) {
	disk := r.Disk()
	spec := disk.Fio("writer", 512*units.MiB, rig.CachedWrites...)
	heap := rig.NewPod("heap", "memory").Main()
	heap.Name = "heap"
	spec.Spec.Containers = append(spec.Spec.Containers, *heap)
	agent := r.Acting(rig.Launch{Config: rig.SpareDisks + "mode: suppress\ncpu: {admissionDelay: 0s, minQuota: 25%}"})
	pod := startFio(r, spec)
	r.Eventually("its cache is kept small", func() error {
		held := agent.Status().Disk.HeldBack
		return rig.Want(len(held) == 1 && held[0].Cached && r.Cache(pod.Dir) < 100*units.MiB, "held back are %+v", held)
	})
	r.Must(r.HolderOf(pod).Hold(150*units.MiB, 0))
	for _, c := range pod.Object().Status.ContainerStatuses {
		expect(r, c.RestartCount == 0 && c.State.Running != nil, "%s is %+v", c.Name, c.State)
	}
	noErrorsLogged(r, agent)
}
