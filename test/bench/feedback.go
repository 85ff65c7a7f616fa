package bench

import (
	"fmt"
	"slices"
	"time"

	"gleaner.dev/gleaner/test/rig"
	"gleaner.dev/gleaner/test/workload/report"
)

// The feedback scenario. Each request waits 10 ms, and while the cause is on, up to 80 ms more as the
// hog's use nears the whole node. No priority can help with that.
const (
	sloTarget, sloBase, sloPenalty       = 60 * time.Millisecond, 10 * time.Millisecond, 80 * time.Millisecond
	beforeCause, duringCause, afterCause = 4 * time.Second, 40 * time.Second, 16 * time.Second
)

// Feedback is the service's own account of a time in which BE work came to slow it, and ceased to.
type Feedback struct {
	Target  time.Duration   `json:"target_ns"`
	CPUs    int             `json:"cpus"`
	Seconds []report.Second `json:"seconds"`
}

func measureFeedback(r *rig.Rig) *Feedback {
	hog := r.Start(rig.NewPod("batch", "spin").BE())
	slo := rig.SLO{Target: sloTarget, Base: sloBase, Penalty: sloPenalty / time.Duration(r.CPUs), Neighbour: hog.Dir}
	service := r.Serve(r.QoSPod("service", slo))
	service.Cause(false)
	agent := Configured(Gleaner, rig.NoDelay+"\nslo: {namespaces: [default]}").start(r)
	hog.Await("has most of the node", func(s rig.State) bool { return s.Main().Limit() > r.Size()*3/4 })
	skipped := len(service.Seconds()) + 1
	time.Sleep(beforeCause)
	service.Cause(true)
	time.Sleep(duringCause)
	service.Cause(false)
	time.Sleep(afterCause)
	f := &Feedback{Target: sloTarget, CPUs: r.CPUs, Seconds: service.Seconds()[skipped:]}
	agent.stop()
	r.Remove(hog, service.Pod)
	return f
}

// cause returns the first second with the cause on, and the first with it off again.
func (f *Feedback) cause() (from, to int) {
	from = slices.IndexFunc(f.Seconds, func(s report.Second) bool { return s.Cause })
	return from, from + slices.IndexFunc(f.Seconds[from:], func(s report.Second) bool { return !s.Cause })
}

func meanCores(seconds []report.Second) (mean float64) {
	for _, s := range seconds {
		mean += s.Cores / float64(len(seconds))
	}
	return mean
}

func (f *Feedback) verdicts() []Verdict {
	const recovers = "p99 is back under its target within 10 s"
	from, to := f.cause()
	met := func(s report.Second) bool { return s.P99 <= f.Target }
	during := f.Seconds[from:to]
	// The cause takes a moment to show, so recovery counts from its start to the end of the first run of misses.
	back := slices.IndexFunc(during, func(s report.Second) bool { return !met(s) })
	if back < 0 {
		return []Verdict{{"feedback", recovers, "the cause never made it miss", Missed}}
	}
	for back < len(during) && !met(during[back]) {
		back++
	}
	held := len(slices.DeleteFunc(slices.Clone(during[back:]), func(s report.Second) bool { return !met(s) }))
	before := meanCores(f.Seconds[:from])
	returned := slices.IndexFunc(f.Seconds[to:], func(s report.Second) bool { return s.Cores >= 0.9*before })
	returns := fmt.Sprintf("after %d s", returned)
	if returned < 0 {
		returns = fmt.Sprintf("not within %d s", len(f.Seconds)-to)
	}
	return []Verdict{
		{"feedback", recovers, fmt.Sprintf("%d s", back), metIf(back <= 10)},
		{"feedback", "it stays there in 95% of the following seconds",
			fmt.Sprintf("%d of %d, with %.2f BE cores at the end", held, len(during)-back, meanCores(during[len(during)*3/4:])),
			metIf(held > 0 && 100*held >= 95*(len(during)-back))},
		{"feedback", "BE work has its CPU back when the cause goes", returns, metIf(returned >= 0)},
	}
}
