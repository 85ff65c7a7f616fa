package e2e

import (
	"cmp"
	"fmt"
	"syscall"
	"time"

	"gleaner.dev/gleaner/internal/resource/disk/diskstats"
	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

// harmlessReadersKeepTheirSpeed starts the agent last, so that it has never seen the service alone.
func harmlessReadersKeepTheirSpeed(r *rig.Rig) {
	disk := r.Disk()
	r.Must(r.LoadFio(r.Ctx))
	defer keepAsking(r, disk.Serve(rig.LogSync))()
	readers := disk.StartLightReaders()
	plain := disk.ReadsOf(readers, 3*time.Second)
	agent := r.Acting(rig.Launch{Config: rig.SpareDisks + rig.NoDelay})
	got := disk.ReadsOf(readers, 20*time.Second)
	r.Logf("they read %d times a second with no agent, and %d under a new one", plain, got)
	expect(r, got > plain*3/4, "they are held back for nothing")
	noErrorsLogged(r, agent)
}

// daemonKeepsItsDisk has a process of the node sync a log, as etcd and the runtime do. No pod waits.
func daemonKeepsItsDisk(r *rig.Rig) {
	const span = 5 * time.Second
	disk := r.Disk()
	log := disk.Dir + "/daemon"
	daemon, err := r.Spawn(r.Ctx, node.WorkloadPath, "serve", "-work=0", "-sync="+log)
	r.Must(err)
	r.Cleanup(func() { _ = daemon.Signal(syscall.SIGKILL) })
	median := func() time.Duration {
		latency, err := disk.LoadDaemon(span)
		r.Must(err)
		return latency.P50
	}
	alone := median()
	writer := startFio(r, disk.Fio("writer", fioFile, rig.DirectWrites...))
	var harmed time.Duration
	r.Eventually("the writer harms the daemon", func() error {
		harmed = median()
		return rig.Want(harmed > 10*alone, "a sync takes %v, and %v alone", harmed, alone)
	})

	agent := r.Acting(rig.Launch{Config: rig.SpareDisks + rig.NoDelay})
	r.Eventually("the writer is bounded for the daemon's sake", func() error {
		protected, cause := median(), diskIn(agent, disk).Cause
		r.Logf("a sync takes %v alone, %v beside the writer, and %v under the agent", alone, harmed, protected)
		return cmp.Or(disk.Limited(writer, rig.WritesBounded)(),
			rig.Want(protected < 3*alone && cause == diskstats.DaemonsWaited, "it takes %v, because %q", protected, cause))
	})
	noErrorsLogged(r, agent)
}

// containersShareTheirPodsPart needs cgroup v1 to fail, where each container has a limit of its own.
func containersShareTheirPodsPart(r *rig.Rig) {
	const floor = 4 * units.MiBPerSecond
	disk := r.Disk()
	options := []string{"--rw=write", "--bs=64k", "--direct=1"}
	spec := disk.Fio("writers", 32*units.MiB, options...)
	for i := range 2 {
		more := disk.Fio(fmt.Sprint("writer", i), 32*units.MiB, options...).Main()
		more.Name = fmt.Sprint("writer", i)
		spec.Spec.Containers = append(spec.Spec.Containers, *more)
	}
	pod := startFio(r, spec)
	agent := r.Acting(rig.Launch{Config: "mode: suppress\n" + rig.SpareDisks + "cpu: {admissionDelay: 0s, minQuota: 25%}"})
	r.Eventually("three writers move the floor between them", func() error {
		moved := diskIn(agent, disk).BEWrite
		return cmp.Or(disk.Limited(pod, rig.WritesBounded)(),
			rig.Want(moved > floor*3/4 && moved < floor*5/4, "they move %v", moved))
	})
}

// volumesAreCappedTogether has a service on a volume of its own, and writers on two others. One shares its cap.
func volumesAreCappedTogether(r *rig.Rig) {
	own := r.Format(r.SpareDisk(0), rig.Ext4)
	apart, together := r.Format(r.SpareDisk(1), rig.Ext4), r.Format(r.SpareDisk(2), rig.Ext4)
	service := own.Serve(rig.LogSync)
	alone := latencyOf(r, service, 4*time.Second).P50
	culprit := startFio(r, together.Fio("culprit", fioFile, rig.DirectWrites...))
	other := startFio(r, apart.Fio("other", fioFile, rig.DirectWrites...))
	harmed := latencyOf(r, service, 4*time.Second).P50
	r.Must(rig.Want(harmed > 10*alone, "a sync takes %v beside the writers, and %v alone", harmed, alone))

	agent := r.Acting(rig.Launch{Config: rig.SpareDisks + rig.NoDelay})
	r.Eventually("the service is well, and only the writer that shares its cap is bounded", func() error {
		protected := latencyOf(r, service, 6*time.Second).P50
		r.Logf("a sync takes %v alone, %v beside the writers, and %v under the agent", alone, harmed, protected)
		return cmp.Or(rig.Want(protected < 5*alone, "a sync takes %v", protected),
			together.Limited(culprit, rig.WritesBounded)(), apart.Limited(other, rig.NoLimits)())
	})
	noErrorsLogged(r, agent)
}
