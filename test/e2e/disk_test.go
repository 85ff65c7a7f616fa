package e2e

import (
	"cmp"
	"fmt"
	"slices"
	"syscall"
	"time"

	"gleaner.dev/gleaner/internal/resource/disk/diskstats"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
	"gleaner.dev/gleaner/test/workload/report"
)

const fioFile = 256 * units.MiB

func startFio(r *rig.Rig, spec rig.Spec) *rig.Pod {
	r.Helper()
	r.Must(r.LoadFio(r.Ctx))
	return r.Start(spec)
}

func latencyOf(r *rig.Rig, service rig.DiskService, span time.Duration) report.Latency {
	r.Helper()
	trace, err := service.Load(span)
	r.Must(err)
	return trace.Between(span/2, span)
}

// keepAsking loads a service until stop is called.
func keepAsking(r *rig.Rig, service rig.DiskService) (stop func()) {
	return r.Throughout("the service can be asked", func() error { _, err := service.Load(5 * time.Second); return err })
}

// serviceKeepsItsDisk measures the p99 once, some seconds after the agent's start. The benchmark gives the exact ratio.
func serviceKeepsItsDisk(r *rig.Rig) {
	const (
		// Only the second half of each span counts.
		span = 12 * time.Second
		// The writer multiplies the p99 by hundreds. From run to run, that of a service alone varies by some times.
		tolerated = 10
	)
	disk := r.Disk()
	service := disk.Serve(rig.LogSync)
	alone := latencyOf(r, service, span/2).P99
	writer := startFio(r, disk.Fio("writer", fioFile, rig.DirectWrites...))
	var harmed report.Latency
	r.Eventually("the writer harms the service", func() error {
		harmed = latencyOf(r, service, 2*time.Second)
		return rig.Want(harmed.P50 > tolerated*alone, "it has %+v, and alone a p99 of %v", harmed, alone)
	})

	agent := r.Acting(rig.Launch{Config: rig.SpareDisks + rig.NoDelay})
	untouched := r.Throughout("the service has no limit", disk.Limited(service.Pod, rig.NoLimits))
	stop := keepAsking(r, service)
	r.Eventually("the writer is bounded", disk.Limited(writer, rig.WritesBounded))
	stop()
	before := disk.Moved()
	protected := latencyOf(r, service, span)
	moved := disk.Moved() - before
	untouched()
	r.Logf("the p99 is %v alone, %v beside the writer, and %v under the agent", alone, harmed.P99, protected.P99)
	expect(r, protected.P99 < tolerated*alone && protected.Lost == 0, "the service is not protected: %+v", protected)
	expect(r, moved > 24*units.MiB, "the writer has stopped: the disk moved %v", moved)

	r.Eventually("the bound is lifted, since the service is quiet", disk.Limited(writer, rig.NoLimits))
	written := agent.Metrics().Of(`disk_bytes_per_second{device="` + disk.Name + `",op="write",wclass="BE"}`)
	expect(r, written > 0, "the writer is not measured")
	noErrorsLogged(r, agent)
}

// diskLimitsAreGivenBack uses suppress mode for a bound that stands still.
func diskLimitsAreGivenBack(r *rig.Rig) {
	const own, floor = 64 * units.MiBPerSecond, 4 * units.MiBPerSecond
	disk := r.Disk()
	writer := startFio(r, disk.Fio("writer", fioFile, "--rw=write", "--bs=64k", "--direct=1"))
	disk.SetWriteLimit(writer, own)
	bounded := disk.Limited(writer, func(l units.DiskRates) bool {
		return l.Write == units.DiskRate{Bytes: floor, Ops: 100}
	})
	free := disk.Limited(writer, func(l units.DiskRates) bool {
		return l == units.DiskRates{Write: units.DiskRate{Bytes: own}}
	})
	var agent *rig.Agent
	start := func() { agent = r.Acting(rig.Launch{Config: "mode: suppress\n" + rig.SpareDisks + rig.NoDelay}) }
	step := func(what string, do, undo func()) {
		r.Helper()
		r.Eventually("the writer is at the floor before "+what, bounded)
		do()
		r.Eventually("it has its own limit after "+what, free)
		undo()
	}
	start()
	r.Eventually("the writer is at the floor", bounded)
	r.Eventually("the kernel holds it there, and it goes on", func() error {
		held, speed := agent.Status().Disk.HeldBack, diskIn(agent, disk).BEWrite
		return rig.Want(speed < 2*floor && len(held) == 1 && held[0].Name == writer.Name &&
			held[0].Cause == diskstats.Suppressed, "at %v, held back: %+v", speed, held)
	})
	repairs := agent.Metrics().Of("drift_repairs_total")
	disk.SetWriteLimit(writer, 0)
	r.Eventually("another writer's change is repaired", func() error {
		return cmp.Or(bounded(), rig.Want(agent.Metrics().Of("drift_repairs_total") > repairs, "no repair is counted"))
	})
	step("a new label", func() { writer.Label("") }, func() { writer.Label("BE") })
	step("a change of mode", func() { setNodeMode(r, "observe") }, func() { setNodeMode(r, "") })
	step("an exit", func() { agent.Stop(syscall.SIGTERM) }, start)
	step("a crash that takes the ledger's files, and a restore", func() {
		agent.Stop(syscall.SIGKILL)
		r.Must(bounded())
		r.Sh("rm -r /run/gleaner/disk")
		restoreReleases(r, "1")
	}, func() {})
	r.Must(cmp.Or(r.LedgerIsEmpty(), r.NoLedgerCopies()))
}

// writersShareTheFloor stops one of three, so that it outlasts its SIGTERM.
func writersShareTheFloor(r *rig.Rig) {
	const floor = 4 * units.MiBPerSecond
	disk := r.Disk()
	r.Acting(rig.Launch{Config: "mode: suppress\n" + rig.SpareDisks + "cpu: {admissionDelay: 0s, minQuota: 25%}"})
	var writers []*rig.Pod
	for _, name := range []string{"first", "second", "third"} {
		spec := disk.Fio(name, 32*units.MiB, "--rw=write", "--bs=64k", "--direct=1")
		spec.Spec.TerminationGracePeriodSeconds = new(int64(600))
		writers = append(writers, startFio(r, spec))
	}
	has := func(p *rig.Pod, want units.Throughput) func() error {
		return disk.Limited(p, func(l units.DiskRates) bool { return l.Write.Bytes == want })
	}
	for _, p := range writers {
		r.Eventually("each writer has a third of the floor", has(p, floor/3))
	}
	leaving := writers[2]
	leaving.Signal("STOP")
	defer leaving.Signal("CONT")
	r.Eventually("the two that go on share it", has(leaving, floor/2))
	leaving.Delete()
	r.Eventually("a terminating pod has all of it", func() error {
		return cmp.Or(has(leaving, floor)(), has(writers[0], floor/2)())
	})
}

// fixedMaximum moves from be-controller as the docs say.
func fixedMaximum(r *rig.Rig) {
	disk := r.Disk()
	reader := startFio(r, disk.Fio("reader", 32*units.MiB, "--rw=randread", "--bs=4k", "--direct=1", "--rate_iops=600"))
	theirs := fmt.Sprintf(`{"blkio_controller": {"block_dev": %q, "max_rd_iops": 400, "max_wr_iops": 1000, `+
		`"blkio_period": 2, "disabled": false}}`, disk.Number)
	lastPoint := func(ok func(node.Row) bool) func() error {
		return func() error {
			rows := query(r, `SELECT * FROM blkio WHERE hostname = '`+r.Name+
				`' AND time > now() - 20s ORDER BY time DESC LIMIT 1`)
			return rig.Want(len(rows) == 1 && ok(rows[0]), "it has %v", rows)
		}
	}
	reads := func(row node.Row) (n int) { _, _ = fmt.Sscan(row["be_rd_iops"], &n); return n }

	agent := r.Acting(rig.Launch{Config: theirs, Args: []string{"--influx-url", r.InfluxURL}})
	r.Eventually("the keys are ignored", lastPoint(func(row node.Row) bool {
		return reads(row) > 500 && row["be_rd_limit"] == "-1" && row["max_rd_iops"] == "0"
	}))
	r.Must(cmp.Or(disk.Limited(reader, rig.NoLimits)(),
		rig.Want(agent.Said("to adopt it") == 1, "the agent does not say how to adopt them")))
	agent.Stop(syscall.SIGTERM)

	r.Must(r.WriteFile(r.Ctx, "/run/config.json", []byte(theirs)))
	agent = r.Acting(rig.Launch{
		Config: r.Sh(`"$1" config check /run/config.json 2>/dev/null`, node.AgentPath),
		Args:   []string{"--influx-url", r.InfluxURL},
	})
	r.Eventually("BE pods get the maximum, less 5%", lastPoint(func(row node.Row) bool {
		return reads(row) > 300 && reads(row) < 400 && row["be_rd_limit"] == "380" && row["be_wr_limit"] == "950" &&
			row["max_rd_iops"] == "400"
	}))
	fields := query(r, `SHOW FIELD KEYS FROM blkio`)
	for kind, names := range map[string][]string{
		"integer": {
			"cycle", "max_rd_iops", "max_wr_iops", "total_riops", "total_wiops", "hp_rd_iops", "hp_wr_iops",
			"be_rd_iops", "be_wr_iops",
		},
		"float": {"be_rd_limit", "be_wr_limit"},
	} {
		for _, name := range names {
			r.Must(rig.Want(slices.ContainsFunc(fields,
				func(row node.Row) bool { return row["fieldKey"] == name && row["fieldType"] == kind }),
				"no %s %s is in %v", kind, name, fields))
		}
	}
	stop := keepAsking(r, disk.Serve(rig.RandomRead))
	r.Eventually("a service's reads come off that",
		disk.Limited(reader, func(l units.DiskRates) bool { return l.Read.Ops > 0 && l.Read.Ops < 350 }))
	stop()
	noErrorsLogged(r, agent)
}

// missedSLOBoundsTheDisk has a service that uses no disk, so only its SLO can be the cause.
func missedSLOBoundsTheDisk(r *rig.Rig) {
	const target = 200 * time.Millisecond
	disk := r.Disk()
	writer := startFio(r, disk.Fio("writer", fioFile, "--rw=write", "--bs=64k", "--direct=1", "--rate=40M"))
	service := r.Serve(r.QoSPod("service", rig.SLO{Target: target}))
	agent := r.Acting(rig.Launch{Config: rig.NoDelay + "\nslo: {namespaces: [default]}"})
	awaitFeedback(r, agent, "the service has slack", func(f stats.Feedback) bool { return f.Band == stats.Growing })
	r.Must(disk.Limited(writer, rig.NoLimits)())
	service.Delay(3 * target)
	r.Eventually("the writer is bounded for the SLO", func() error {
		disks := agent.Status().Disk.Devices
		return cmp.Or(disk.Limited(writer, rig.WritesBounded)(),
			rig.Want(len(disks) == 1 && disks[0].Cause == diskstats.SLO, "the disks are %+v", disks))
	})
	service.Delay(0)
	r.Within(3*time.Minute, "the bound is lifted", disk.Limited(writer, rig.NoLimits))
}

// diskIsExplained goes through the DaemonSet with its defaults, whose pod has no privilege and its own /proc and /sys.
func diskIsExplained(r *rig.Rig) {
	disk := r.OwnDisk()
	agent := r.Deploy()
	writer := startFio(r, disk.Fio("writer", fioFile, rig.DirectWrites...))
	stop := keepAsking(r, disk.Serve(rig.RandomRead))
	defer stop()
	r.Eventually("the writer is bounded", func() error {
		return cmp.Or(disk.Limited(writer, rig.WritesBounded)(),
			rig.Want(len(agent.Status().Disk.HeldBack) == 1, "the status does not name it"))
	})
	shows := func(argv []string, patterns ...string) {
		r.Helper()
		r.Within(3*time.Minute, fmt.Sprint(argv, " tells of the disk"), func() error {
			return prints(r, argv, true, patterns...)
		})
	}
	shows(plugin(r, "status", r.Name), `^Disk: +`+disk.Name+`: HP .*, bound `,
		`^Bounded: +default/`+writer.Name+` is held to`)
	shows(plugin(r, "doctor"), `^disk +ok +BE pods can be bounded`)
	shows(plugin(r, "explain", writer.Name), `^Slow: +this best-effort pod is held to about .* because services waited`)
	shows(ownerOf(r, "default").gleaner("explain", writer.Name),
		`^Slow: .* ago: this best-effort pod is held to about .* on the disk `+disk.Name)
}
