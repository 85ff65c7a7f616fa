package bench

import (
	"slices"
	"syscall"
	"time"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/bench/cost"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
	"gleaner.dev/gleaner/test/workload/report"
)

// In a turn the service is asked without a break. It is alone at first, and then the writer starts. The
// times are the client's, whose start the others lag by up to a second.
const (
	aloneUntil, writerStarts, judgedFrom = 5 * time.Second, 6 * time.Second, 16 * time.Second

	// diskBound is the target for the p99, as a multiple of that alone.
	diskBound = 2
	// A request that takes longer than lostAfter is lost. The client waits for longer, to see how long a stall lasts.
	lostAfter, clientWaits = 2 * time.Second, 8 * time.Second
	// The quiet is measured until the writer has had no limit for freeSeconds.
	freeSeconds, mostQuiet = 3, 24
)

// DiskWriter is a kind of BE pod.
type DiskWriter string

// The first two are fio, flat out.
const (
	directWriter DiskWriter = "direct writes"
	cachedWriter DiskWriter = "cached writes"
	buildWriter  DiskWriter = "a build"
)

// judgedFor is longer for a build, whose files the kernel writes only after half a minute.
func (w DiskWriter) judgedFor() time.Duration {
	if w == buildWriter {
		return 30 * time.Second
	}
	return 10 * time.Second
}

// DiskResults are those of all cases.
type DiskResults struct {
	Cases []DiskCase `json:"cases"`
	// Harmless is what BE pods that slow no service read under a new agent, as a share of what they read without one.
	Harmless []float64 `json:"harmless"`
}

// DiskCase is a service beside one writer.
type DiskCase struct {
	Work    rig.DiskWork `json:"work"`
	Writer  DiskWriter   `json:"writer"`
	Plain   DiskTurn     `json:"plain"`
	Gleaner []DiskTurn   `json:"gleaner"`
	// Best is the most work that the writer did under a fixed limit that met the target, or 0 if none did.
	Best WorkRate `json:"best"`
}

// WorkRate is MiB a second for fio, and files a second for a build.
type WorkRate float64

// DiskTurn is one start of the writer.
type DiskTurn struct {
	Alone  report.Latency `json:"alone"`
	Beside report.Latency `json:"beside"`
	Work   WorkRate       `json:"work"`
	// Longest is the longest that a request took, from the writer's start.
	Longest time.Duration `json:"longest_ns"`
	// Agent is the CPU that the agent used over the turn.
	Agent units.Millicores `json:"agent_millicores,omitempty"`
	// Quiet is what the disk moved in each second after the service went quiet. Only direct writes have it.
	Quiet []units.Throughput `json:"quiet,omitempty"`
}

// diskStage is a service on its disk.
type diskStage struct {
	*rig.Rig
	disk    *rig.Disk
	service rig.DiskService
	kind    DiskWriter
}

func measureDisk(r *rig.Rig, rounds int) *DiskResults {
	r.Must(r.LoadFio(r.Ctx))
	r.Must(r.LoadToolchain(r.Ctx))
	results := new(DiskResults)
	s := diskStage{Rig: r, disk: r.Disk()}
	for _, work := range []rig.DiskWork{rig.RandomRead, rig.LogSync} {
		s.service = s.disk.Serve(work)
		if work == rig.RandomRead {
			results.Harmless = s.measureHarmless(rounds)
		}
		for _, s.kind = range []DiskWriter{directWriter, cachedWriter, buildWriter} {
			c := s.measureCase(rounds)
			c.Work = work
			r.Logf("%v: %+v", c, []any{c.Plain, c.Gleaner, c.Best})
			results.Cases = append(results.Cases, c)
		}
		r.Remove(s.service.Pod)
	}
	return results
}

// measureCase has the turn without an agent, and the search, in the middle of Gleaner's turns.
func (s diskStage) measureCase(rounds int) DiskCase {
	c := DiskCase{Writer: s.kind}
	for round := range rounds {
		if round == rounds/2 {
			writer := s.startStopped()
			c.Plain = s.turn(writer)
			c.Best = s.searchByHand(writer, c.Plain)
			s.end(writer)
		}
		writer := s.startStopped()
		agent := s.Acting(rig.Launch{Config: rig.SpareDisks})
		writer.AwaitHeld()
		before, began := cost.CPUTime(s.Rig, agent.Process.PID), time.Now()
		turn := s.turn(writer)
		turn.Agent = units.Rate(cost.CPUTime(s.Rig, agent.Process.PID)-before, time.Since(began))
		if s.kind == directWriter {
			turn.Quiet = s.measureQuiet(writer)
		}
		c.Gleaner = append(c.Gleaner, turn)
		agent.Stop(syscall.SIGTERM)
		s.end(writer)
	}
	return c
}

func (s diskStage) startStopped() *rig.Pod {
	// The file is larger than the kernel lets the cache get ahead of the disk.
	size := map[node.Kind]units.Bytes{node.Namespace: 6 * units.GiB, node.Virtual: units.GiB * 5 / 4}[s.Kind]
	var spec rig.Spec
	switch s.kind {
	case directWriter:
		spec = s.disk.Fio("writer", units.GiB, rig.DirectWrites...)
	case cachedWriter:
		spec = s.disk.Fio("writer", size, rig.CachedWrites...)
	case buildWriter:
		spec = s.disk.Build()
	}
	writer := s.Start(spec)
	s.Eventually("the writer writes", func() error {
		found := s.Sh(`find "$1" -maxdepth 1 -name writer -size +0 -o -name 'build*'`, s.disk.Dir)
		return rig.Want(found != "", "it does not")
	})
	s.signal(writer, "STOP")
	s.Sh(`sync -f "$1"`, s.disk.Dir)
	return writer
}

// signal reaches the processes that a build starts meanwhile, and passes over those that end.
func (s diskStage) signal(writer *rig.Pod, name string) {
	s.Sh(`for _ in 1 2; do kill -s $1 $(cat "$2"/*/cgroup.procs) || :; done 2>/dev/null`, name, writer.Dir)
}

func (s diskStage) end(writer *rig.Pod) {
	s.signal(writer, "STOP")
	writer.Delete()
	s.signal(writer, "KILL")
	s.Remove(writer)
	s.Sh(`rm -rf "$1"/writer "$1"/build*; sync -f "$1"`, s.disk.Dir)
}

func (s diskStage) turn(writer *rig.Pod) (turn DiskTurn) {
	began := time.Now()
	until := judgedFrom + s.kind.judgedFor()
	traces := s.ask(until)
	time.Sleep(time.Until(began.Add(writerStarts)))
	s.signal(writer, "CONT")
	time.Sleep(time.Until(began.Add(judgedFrom)))
	turn.Work = s.work(s.kind.judgedFor())
	trace := <-traces
	turn.Longest = slices.Max(trace.Took)
	trace.Timeout = lostAfter
	turn.Alone = trace.Between(0, aloneUntil)
	turn.Beside = trace.Between(judgedFrom, until)
	return turn
}

func (s diskStage) ask(span time.Duration) <-chan report.Trace {
	traces := make(chan report.Trace, 1)
	go func() {
		trace, err := s.service.Load(span, "-timeout", clientWaits.String())
		defer func() { traces <- trace }()
		s.Must(err)
	}()
	return traces
}

// work measures what the writer does for a while.
func (s diskStage) work(span time.Duration) WorkRate {
	if s.kind != buildWriter {
		return WorkRate(s.disk.Speed(span)) / WorkRate(units.MiBPerSecond)
	}
	before, began := s.Unpacked(), time.Now()
	time.Sleep(span)
	return WorkRate(float64(s.Unpacked()-before) / time.Since(began).Seconds())
}

func (s diskStage) measureQuiet(writer *rig.Pod) (quiet []units.Throughput) {
	for free := 0; free < freeSeconds && len(quiet) < mostQuiet; {
		if s.disk.Limited(writer, rig.NoLimits)() == nil {
			free++
		}
		quiet = append(quiet, s.disk.Speed(time.Second))
	}
	return quiet
}

// measureHarmless starts the agent after the readers, so that it has never seen the service alone.
func (s diskStage) measureHarmless(rounds int) (shares []float64) {
	const without, with = 5 * time.Second, 25 * time.Second
	readers := s.disk.StartLightReaders()
	for range rounds {
		traces := s.ask(without + with)
		plain := s.disk.ReadsOf(readers, without)
		agent := s.Spawned(rig.Launch{Config: rig.SpareDisks})
		shares = append(shares, float64(s.disk.ReadsOf(readers, with))/float64(plain))
		agent.Stop(syscall.SIGTERM)
		<-traces
	}
	s.Remove(readers...)
	return shares
}
