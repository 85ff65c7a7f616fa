package bench

import (
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"gleaner.dev/gleaner/pkg/cpu"
	"gleaner.dev/gleaner/test/rig"
	"gleaner.dev/gleaner/test/workload/report"
)

// timeout is when a request counts as lost, and the latency that it counts with.
const timeout = time.Second

// Plan is what to measure.
type Plan struct {
	Cases      []Case
	Contenders []Contender
	Rounds     int
	// Length is how long each run at a steady load is measured.
	Length time.Duration
	BE, HP Marks
	// BERequest is what batch work requests where it requests CPU. 0 is as much as the service does.
	BERequest cpu.Millicores
	// Feedback adds the scenario in which only the SLO can tell that BE work does harm.
	Feedback bool
	// Cost adds the agents' footprints and Gleaner's reaction time, and Dense its footprint on a node of 250 pods.
	Cost, Dense bool
}

type bench struct {
	*rig.Rig
	Plan
	// perRequest is the CPU time that one request costs the service's pod, its client included.
	perRequest map[Service]time.Duration
	redis      string
}

// Measure carries out a plan. It hands over the results so far after each case.
func Measure(r *rig.Rig, plan Plan, progress func(Results)) Results {
	// A Guaranteed service must be free to use more than it requests, as the Burstable one is.
	r.Must(r.ReconfigureKubelet(r.Ctx, "cpuCFSQuota: false"))
	b := &bench{Rig: r, Plan: plan, perRequest: map[Service]time.Duration{}}
	results := Results{Machine: describeMachine(r), Length: plan.Length}
	for _, c := range plan.Cases {
		b.calibrate(RPC)
		b.calibrate(c.Service)
		s := b.setUp(c)
		// A step times reactions, and these two have none.
		contenders := slices.DeleteFunc(slices.Clone(plan.Contenders), func(each Contender) bool {
			return c.Load == Step && (each.Name == Floor || each.Name == Plain)
		})
		cell := Cell{Case: c, Entries: make([]Entry, len(contenders))}
		for round := range plan.Rounds {
			for turn := range contenders {
				i := (turn + round) % len(contenders) // No contender is always first, or last.
				run := s.measure(contenders[i])
				cell.Entries[i] = Entry{contenders[i].Name, append(cell.Entries[i].Runs, run)}
				r.Logf("%v; round %d; %s: %v", c, round+1, contenders[i].Name, run)
			}
		}
		s.tearDown()
		results.Cells = append(results.Cells, cell)
		progress(results)
	}
	if plan.Feedback {
		results.Feedback = measureFeedback(r)
		progress(results)
	}
	if plan.Cost {
		r.Must(r.ReconfigureKubelet(r.Ctx, ""))
		results.Cost = measureCost(r, plan)
	}
	return results
}

func describeMachine(r *rig.Rig) Machine {
	return Machine{
		Kind: string(r.Kind), CPUs: r.CPUs, Arch: runtime.GOARCH, Cgroups: r.Pick("v1", "v2"), Kernel: strings.TrimSpace(r.Sh("uname -r")),
		Processor: strings.TrimSpace(r.Sh(`sed -n 's/^model name[^:]*: //p' /proc/cpuinfo | head -n 1`)),
	}
}

func (b *bench) redisImage() string {
	if b.redis == "" {
		var err error
		b.redis, err = b.LoadRedis(b.Ctx)
		b.Must(err)
	}
	return b.redis
}

// rate returns the requests a second with which a service needs a share of the node.
func (b *bench) rate(service Service, share cpu.Percent) float64 {
	return float64(share) / 100 * float64(b.CPUs) / b.perRequest[service].Seconds()
}

// calibrate measures what a request costs, with the CPUs kept awake. The cost falls as the rate
// rises, so it is measured again at the heavy load.
func (b *bench) calibrate(service Service) {
	if b.perRequest[service] != 0 {
		return
	}
	s := &stage{bench: b, Case: Case{Service: service, Placement: BurstableFree}}
	s.service = b.Start(s.serviceSpec())
	awake := keepAwake(b.Rig)
	b.perRequest[service] = 4 * work
	for range 3 {
		const from, to = time.Second / 2, 2 * time.Second
		trace := s.load([]phase{{55, to}}, nil)
		answers := trace.Between(from, to)
		used := useBetween(trace, from, to).service
		b.Must(rig.Want(answers.Lost < answers.Sent && used > 0, "%s answered nothing:\n%s", service, s.service.Log()))
		b.perRequest[service] = time.Duration(float64(used) * float64(to-from) / float64(answers.Sent-answers.Lost))
	}
	b.Logf("a request to %s costs %v", service, b.perRequest[service].Round(time.Microsecond))
	awake.stop()
	s.tearDown()
}

// measure is one run of one contender.
func (s *stage) measure(c Contender) Run {
	s.runBatch(c.batch)
	if s.Batch == Jobs {
		defer s.runBatch(false)
	}
	settle := c.settle
	if c.batch && s.Batch == Jobs {
		settle = max(settle, agentSettle) // The first jobs all start at once.
	}
	if settle >= agentSettle && s.Load != Heavy {
		settle += 2 * time.Second // The budget has further to grow.
	}
	phases := s.Load.phases(s.Length)
	if s.Load == Wake {
		return s.measureWake(c, phases, settle)
	}
	contender := c.start(s.Rig)
	defer contender.stop()
	phases[0].length += settle
	trace := s.load(phases, contender.pod)
	if s.Load == Step {
		return stepRun(trace, settle)
	}
	return steadyRun(trace, settle, settle+s.Length)
}

// measureWake starts the client before the contender, which would else see that start as the service's work.
func (s *stage) measureWake(c Contender, phases []phase, settle time.Duration) Run {
	phases[0].length = time.Second + settle*3/2 // The contender's start counts too.
	traced := make(chan report.Trace, 1)
	go func() {
		defer close(traced)
		traced <- s.load(phases, nil)
	}()
	time.Sleep(time.Second)
	defer c.start(s.Rig).stop()
	trace, ok := <-traced
	s.Must(rig.Want(ok, "the load failed"))
	return steadyRun(trace, phases[0].length, phases[0].length+phases[1].length)
}

// load runs the client in the service's pod. The trace has the use of all pods, of the service's, and
// then of each other HP pod.
func (s *stage) load(phases []phase, agent *rig.Pod) report.Trace {
	rate := func(p phase) string { return fmt.Sprintf("%.1f", max(s.rate(s.Service, p.share), 0.1)) }
	args := []string{
		"exec", s.service.Name, "--", "workload", "load", "-target", "127.0.0.1", "-trace", "-timeout", timeout.String(),
		"-rate", rate(phases[0]), "-for", phases[0].length.String(), "-usage", s.usageFile(s.Kubepods),
	}
	for _, p := range phases[1:] {
		args = append(args, "-then", rate(p)+":"+p.length.String())
	}
	for _, p := range slices.DeleteFunc([]*rig.Pod{s.service, s.neighbour, agent}, func(p *rig.Pod) bool { return p == nil }) {
		args = append(args, "-usage", s.usageFile(p.Dir))
	}
	if s.Service == Redis {
		args = append(args, "-redis", strconv.Itoa(s.CPUs))
	}
	var trace report.Trace
	s.Must(json.Unmarshal([]byte(s.Kube(args...)), &trace))
	return trace
}
