package e2e

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"gleaner.dev/gleaner/internal/resource/disk/diskstats"
	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/rig"
)

func diskIn(agent *rig.Agent, disk *rig.Disk) diskstats.Device {
	for _, d := range agent.Status().Disk.Devices {
		if d.Name == disk.Name {
			return d
		}
	}
	return diskstats.Device{}
}

// longestStop returns the longest time for which a pod asked nothing of any disk, within a span. It returns early with
// a stop that is longer than enough.
func longestStop(r *rig.Rig, p *rig.Pod, span, enough time.Duration) (longest time.Duration) {
	var last string
	began := time.Now()
	changed := began
	for time.Since(began) < span && longest <= enough {
		counts, err := r.ReadFile(r.Ctx, p.Dir+"/io.stat")
		r.Must(err)
		if string(counts) != last {
			last = string(counts)
			changed = time.Now()
		}
		longest = max(longest, time.Since(changed))
		time.Sleep(100 * time.Millisecond)
	}
	return longest
}

func awaitUndone(r *rig.Rig, agent *rig.Agent) {
	r.Helper()
	r.Eventually("the bound is undone", func() error {
		return rig.Want(agent.Metrics().Of("disk_undone_total") > 0, "it is not")
	})
}

// stalledWritesEndTheBound has a service wait for a lock that a BE pod holds while its bounded write goes on.
// To the agent that looks like a stalled journal: the service stops writing, and no counter says why. A real journal
// stalls only on some hosts, and this lock on all.
func stalledWritesEndTheBound(r *rig.Rig) {
	// At the least bound, one write of the whole file takes 16 s.
	const size, harm, span = 64 * units.MiB, 8 * time.Second, 20 * time.Second
	disk := r.Format(r.SpareDisk(0), rig.Ext4)
	r.Sh(`dd if=/dev/zero of="$1"/shared bs=1M count=64 oflag=direct conv=fsync`, disk.Dir)
	appender := disk.Fio("shared", size, "--rw=randwrite", "--bs=4k", "--fsync=1", "--thinktime=30ms")
	clear(appender.Labels)
	service := startFio(r, appender)
	// Another service goes on writing to the disk, and must not hide the stall.
	other := disk.Fio("other", units.MiB, "--rw=randwrite", "--bs=4k", "--direct=1", "--thinktime=30ms")
	clear(other.Labels)
	startFio(r, other)
	batch := startFio(r, disk.Fio("shared", size, "--rw=write", "--bs=64M", "--direct=1", "--thinktime=1s"))

	disk.SetWriteLimit(batch, 4*units.MiBPerSecond)
	byHand := longestStop(r, service, 2*span, harm)
	disk.SetWriteLimit(batch, 0)
	r.Must(rig.Want(byHand > harm, "under a limit that was set by hand, the service stopped for only %v", byHand))

	agent := r.Acting(rig.Launch{Config: rig.SpareDisks + "mode: suppress\ncpu: {admissionDelay: 0s, minQuota: 50%}"})
	longest := longestStop(r, service, span, harm)
	expect(r, longest <= harm, "under the agent the service stopped for %v", longest)
	awaitUndone(r, agent)
	noErrorsLogged(r, agent)
}

// sharedFileIsNotHeldUp has a service wait for pages that a BE pod has asked for first. It writes nothing, so only its
// pressure shows that.
func sharedFileIsNotHeldUp(r *rig.Rig) {
	const size, span = units.MiB, 10 * time.Second
	disk := r.Disk()
	reader := disk.Fio("shared", size, "--rw=randread", "--bs=4k", "--rate_iops=30")
	clear(reader.Labels)
	service := startFio(r, reader)
	r.Eventually("the file is there", func() error {
		return rig.Want(strings.Contains(service.Log(), "Laying out"), "it is not")
	})
	batch := startFio(r, disk.Fio("shared", size, "--rw=read", "--bs=1M"))
	pressure := func() units.Percent {
		waited := func() time.Duration {
			total, err := time.ParseDuration(
				strings.TrimSpace(r.Sh(`sed -n 's/^some.*total=//p' "$1/io.pressure"`, service.Dir)) + "us")
			r.Must(err)
			return total
		}
		before := waited()
		time.Sleep(span)
		return 100 * units.Percent(waited()-before) / units.Percent(span)
	}
	const harm units.Percent = 30
	plain := pressure()
	r.Must(r.WriteFile(r.Ctx, batch.Dir+"/io.max", []byte(disk.Number+" rbps=4194304")))
	byHand := pressure()
	r.Must(r.WriteFile(r.Ctx, batch.Dir+"/io.max", []byte(disk.Number+" rbps=max")))
	r.Must(rig.Want(plain < harm && byHand > harm,
		"the service's pressure is %v with no limit, and %v with one", plain, byHand))

	agent := r.Acting(rig.Launch{Config: rig.SpareDisks + "mode: suppress\ncpu: {admissionDelay: 0s, minQuota: 50%}"})
	awaitUndone(r, agent)
	undone := pressure()
	r.Logf("the service's pressure: %v with no limit, %v with one by hand, %v under the agent", plain, byHand, undone)
	r.Must(rig.Want(undone < harm, "the agent stalls the service"))
	noErrorsLogged(r, agent)
}

// disksOfEveryShape puts a writer and a service on two mappings of one partition, and another writer on a disk of its
// own.
func disksOfEveryShape(r *rig.Rig) {
	first, second := r.SpareDisk(0), r.SpareDisk(1)
	r.Sh(`modprobe dm_mod; echo , | sfdisk -q "$1"`, first)
	r.Cleanup(func() {
		r.Sh(`dmsetup remove_all --deferred; sleep 1; wipefs -qaf "$1"; blockdev --rereadpt "$1" || :`, first)
	})
	var volumes []*rig.Disk
	for i, name := range []string{"service", "batch"} {
		const sectors = 1 << 20
		r.Sh(`dmsetup create --noudevsync "$1" --table "$2"; dmsetup mknodes`, name,
			fmt.Sprintf("0 %d linear %s1 %d", sectors, first, i*sectors))
		volumes = append(volumes, r.Format("/dev/mapper/"+name, rig.Ext4))
	}
	below, apart := r.DiskOf(first), r.Format(second, rig.Ext4)
	agent := r.Acting(rig.Launch{Config: rig.SpareDisks + rig.NoDelay})
	writer := startFio(r, volumes[1].Fio("writer", fioFile, rig.DirectWrites...))
	other := startFio(r, apart.Fio("other", fioFile, rig.DirectWrites...))
	free := r.Throughout("the writer on the other disk has no limit", apart.Limited(other, rig.NoLimits))
	service := volumes[0].Serve(rig.LogSync)
	r.Eventually("the writer is bounded on the disk below, and the service is well", func() error {
		latency := latencyOf(r, service, 10*time.Second)
		return rig.Want(latency.Lost == 0 && latency.P50 < 100*time.Millisecond, "it has %+v", latency)
	})
	free()
	stop := keepAsking(r, service)
	r.Eventually("each disk is reported, and no request is counted twice", func() error {
		report := agent.Status().Disk
		var names []string
		var writes units.IOPS
		for _, d := range report.Devices {
			if names = append(names, d.Name); !strings.HasPrefix(d.Name, "dm-") {
				writes += d.BEOps
			}
		}
		return cmp.Or(below.Limited(writer, rig.WritesBounded)(), rig.Want(report.Use.BEWrites+report.Use.BEReads == writes &&
			slices.Contains(names, below.Name) && slices.Contains(names, apart.Name) && slices.Contains(names, volumes[1].Name),
			"it has %+v", report))
	})
	stop()

	setNodeMode(r, "suppress")
	r.Eventually("the other writer is bounded", apart.Limited(other, rig.WritesBounded))
	apart.Pull()
	r.Eventually("the disk that has gone is forgotten, and the other is still bounded", func() error {
		report := agent.Status().Disk
		return cmp.Or(below.Limited(writer, rig.WritesBounded)(),
			rig.Want(diskIn(agent, apart).Name == "" && report.Problem == "" && report.Limited == 1, "it has %+v", report))
	})
	setNodeMode(r, "")
	noErrorsLogged(r, agent)
}

// diskIsPulledInUse would hang Linux 6.1 under a bound. On 6.12, disksOfEveryShape pulls a disk.
func diskIsPulledInUse(r *rig.Rig) {
	spare, own := r.Format(r.SpareDisk(1), rig.Ext4), r.OwnDisk()
	agent := r.Acting(rig.Launch{Config: "mode: suppress\ncpu: {admissionDelay: 0s, minQuota: 25%}"})
	onSpare, onOwn := startFio(r, spare.Fio("spare", fioFile, rig.DirectWrites...)), startFio(r,
		own.Fio("own", fioFile, rig.DirectWrites...))
	r.Eventually("the node's own disk is bounded, and the spare one is not", func() error {
		d := diskIn(agent, spare)
		return cmp.Or(own.Limited(onOwn, rig.WritesBounded)(),
			rig.Want(d.Spared && d.BoundOps > 0, "it has %+v", d), spare.Limited(onSpare, rig.NoLimits)())
	})
	spare.Pull()
	r.Eventually("the disk is forgotten", func() error { return rig.Want(diskIn(agent, spare).Name == "", "it is not") })
	noErrorsLogged(r, agent)
}
