package bench

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
	"gleaner.dev/gleaner/test/workload/report"
)

// In a turn the service is asked without a break. It is alone at first, and then the writer starts. The
// times are the client's, whose start the others lag by up to a second.
const (
	aloneUntil, writerStarts, judgedFrom, askedUntil = 6 * time.Second, 7 * time.Second, 11 * time.Second, 23 * time.Second

	diskBound      = 2
	diskBackWithin = 15 * time.Second
	// The quiet is measured until the writer has had no limit for freeSeconds.
	freeSeconds, mostQuiet = 3, 18
	diskGleaner            = "gleaner"
)

// DiskCase is a service beside a BE pod that writes flat out, under one contender.
type DiskCase struct {
	Work      rig.DiskWork `json:"work"`
	Writes    string       `json:"writes"`
	Contender string       `json:"contender"`
	Turns     []DiskTurn   `json:"turns"`
}

// DiskTurn is one round of it.
type DiskTurn struct {
	Alone  report.Latency `json:"alone"`
	Beside report.Latency `json:"beside"`
	// Lost counts from the writer's start.
	Lost int `json:"lost"`
	// Busy is what the disk moved while the service was judged, and Quiet in each second after it went quiet.
	Busy  units.Throughput   `json:"busy"`
	Quiet []units.Throughput `json:"quiet"`
}

type diskContender struct {
	name string
	// config is nil for no agent.
	config *string
	// idle has fio put itself into the idle I/O class.
	idle bool
}

// diskContenders leaves out those that the node cannot tell from another: the guest has no I/O scheduler.
func diskContenders(r *rig.Rig, cached bool) []diskContender {
	all := []diskContender{{name: "plain"}, {name: diskGleaner, config: new("")}}
	if cached && r.V2 {
		return append(all, diskContender{name: "gleaner, cachedWrites", config: new("disk: {cachedWrites: true}")})
	} else if !cached && r.Kind == node.Namespace {
		return append(all,
			diskContender{"idle I/O class", nil, true},
			diskContender{"gleaner, idle I/O class", new(""), true})
	}
	return all
}

func measureDisk(r *rig.Rig, rounds int) (cases []DiskCase) {
	r.Must(r.LoadFio(r.Ctx))
	disk := r.Disk()
	// The file is larger than the kernel lets the cache get ahead of the disk.
	size := map[node.Kind]units.Bytes{node.Namespace: 6 * units.GiB, node.Virtual: units.GiB * 5 / 4}[r.Kind]
	for _, work := range []rig.DiskWork{rig.RandomRead, rig.LogSync} {
		service := disk.Serve(work)
		for _, writes := range []string{"direct", "cached"} {
			contenders, first := diskContenders(r, writes == "cached"), len(cases)
			for _, c := range contenders {
				cases = append(cases, DiskCase{Work: work, Writes: writes, Contender: c.name})
			}
			for round := range rounds {
				for turn := range contenders {
					i := (turn + round) % len(contenders)
					options := map[string][]string{"direct": rig.DirectWrites, "cached": rig.CachedWrites}[writes]
					if contenders[i].idle {
						options = append(slices.Clip(options), "--prioclass=3")
					}
					c := &cases[first+i]
					c.Turns = append(c.Turns, diskTurn(r, disk, service, disk.Fio("writer", size, options...), contenders[i].config))
					r.Logf("%s, %s, %s: %+v", work, writes, c.Contender, c.Turns[round])
				}
			}
		}
		r.Remove(service.Pod)
	}
	return cases
}

func diskTurn(r *rig.Rig, disk *rig.Disk, service rig.DiskService, spec rig.Spec, config *string) (turn DiskTurn) {
	writer := r.Start(spec)
	r.Eventually("the writer writes", func() error {
		return rig.Want(disk.Speed(time.Second/2) > 20*units.MiBPerSecond, "the disk is idle")
	})
	writer.Signal("STOP")
	r.Sh(`sync -f "$1"`, disk.Dir)
	if config != nil {
		agent := r.Acting(rig.Launch{Config: rig.SpareDisks + *config})
		writer.AwaitHeld()
		defer agent.Stop(syscall.SIGTERM)
	}
	defer r.Remove(writer)

	traces, dir, began := make(chan report.Trace), writer.State().Main().Dir, time.Now()
	go func() {
		trace, err := service.Load(askedUntil)
		r.Must(err)
		traces <- trace
	}()
	time.Sleep(time.Until(began.Add(writerStarts)))
	r.SignalCgroup(dir, "CONT")
	time.Sleep(time.Until(began.Add(judgedFrom + time.Second)))
	turn.Busy = disk.Speed(askedUntil - judgedFrom - time.Second)
	trace := <-traces
	turn.Alone = trace.Between(0, aloneUntil)
	turn.Beside = trace.Between(judgedFrom, askedUntil)
	turn.Lost = trace.Between(aloneUntil, askedUntil).Lost
	for free := 0; free < freeSeconds && len(turn.Quiet) < mostQuiet; {
		if disk.Limited(writer, rig.NoLimits)() == nil {
			free++
		}
		turn.Quiet = append(turn.Quiet, disk.Speed(time.Second))
	}
	return turn
}

func (c DiskCase) String() string { return fmt.Sprintf("%s, %s writes", c.Work, c.Writes) }

func (c DiskCase) slowdown() spread {
	return spreadOver(c.Turns, func(t DiskTurn) float64 { return float64(t.Beside.P99) / float64(t.Alone.P99) })
}

func (c DiskCase) lost() (lost int) {
	for _, t := range c.Turns {
		lost += t.Lost
	}
	return lost
}

// back returns after how many seconds the disk moved 90% of its median in the turn's last seconds,
// which had no limit, or 16 if the limits stayed.
// Another turn would be no measure: a virtual disk's speed drifts by a third within minutes.
func (c DiskCase) back() spread {
	return spreadOver(c.Turns, func(t DiskTurn) float64 {
		if len(t.Quiet) == mostQuiet {
			return diskBackWithin.Seconds() + 1
		}
		unlimited := t.Quiet[len(t.Quiet)-freeSeconds:]
		free := spreadOver(unlimited, func(speed units.Throughput) float64 { return float64(speed) }).median
		return float64(1 + slices.IndexFunc(t.Quiet, func(speed units.Throughput) bool { return float64(speed) >= 0.9*free }))
	})
}

func diskTables(t *tables, cases []DiskCase) {
	t.header("Service and writer", "Contender", "p99 alone, ms", "p99 beside, ms", "× alone", "Lost",
		"Disk moves, MiB/s", "90% is back after, s")
	for _, c := range cases {
		over := func(of func(DiskTurn) float64) string { return spreadOver(c.Turns, of).String() }
		t.row(c.String(), c.Contender, over(func(t DiskTurn) float64 { return inMilliseconds(t.Alone.P99) }),
			over(func(t DiskTurn) float64 { return inMilliseconds(t.Beside.P99) }), c.slowdown().String(), fmt.Sprint(c.lost()),
			over(func(t DiskTurn) float64 { return float64(t.Busy) / float64(units.MiBPerSecond) }), c.back().String())
	}
}

func diskVerdicts(cases []DiskCase) (verdicts []Verdict) {
	for _, c := range cases {
		if subject := c.String() + ", " + c.Contender; strings.HasPrefix(c.Contender, diskGleaner) {
			verdicts = append(verdicts,
				Verdict{subject, fmt.Sprintf("p99 within %v ×, from 5 s after the start", diskBound),
					c.slowdown().String() + " ×", metIf(c.slowdown().median <= diskBound)},
				Verdict{subject, "no request lost", fmt.Sprint(c.lost()), metIf(c.lost() == 0)},
				Verdict{subject, fmt.Sprintf("90%% of the disk is back within %v", diskBackWithin),
					c.back().String() + " s", metIf(c.back().median <= diskBackWithin.Seconds())})
		}
	}
	return verdicts
}
