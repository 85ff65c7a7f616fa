package placement

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/rig"
	"gleaner.dev/gleaner/test/workload/report"
)

const (
	work = time.Millisecond
	// serviceLoad, with the load's sender and the node's daemons, keeps the node about a quarter busy.
	serviceLoad = 0.17
	jobWork     = 10 * time.Second
	queued      = 20
	warmUp      = 20 * time.Second
	span        = time.Minute
)

// Queue is a kind of Job, and where it is submitted.
type Queue struct {
	Name           string           `json:"name"`
	Request, Limit units.Millicores `json:"-"`
	// OptedIn is false for plain Kubernetes: the same Jobs, in a namespace without the rewrite.
	OptedIn bool   `json:"optedIn"`
	Turns   []Turn `json:"turns"`
}

// Turn is a minute of a queue.
type Turn struct {
	Busy          units.Percent  `json:"busyPercent"`
	JobsPerMinute float64        `json:"jobsPerMinute"`
	Service       report.Latency `json:"service"`
}

// RunQueues books the node out, and gives each queue some turns.
func RunQueues(r *rig.Rig, rounds int) []Queue {
	service := r.Start(r.BookOut(rig.NewPod("service", "serve", "-work", work.String())))
	defer r.Remove(service)
	load := func(span time.Duration) report.Latency {
		rate := strconv.Itoa(int(serviceLoad * float64(r.CPUs) * float64(time.Second/work)))
		got, err := report.Parse(r.Kube("exec", service.Name, "--",
			"workload", "load", "-target", "127.0.0.1", "-rate", rate, "-for", span.String()))
		r.Must(err)
		return got
	}
	load(span) // Until its use is known, the service counts at its request.
	queues := []Queue{
		{Name: "plain Kubernetes", Request: 250},
		{Name: "a request of 250m", Request: 250, OptedIn: true},
		{Name: "a request of 500m, a limit of 1", Request: 500, Limit: 1000, OptedIn: true},
		{Name: "a request and limit of 250m", Request: 250, Limit: 250, OptedIn: true},
	}
	for round := range rounds {
		for turn := range queues {
			q := &queues[(turn+round)%len(queues)]
			q.Turns = append(q.Turns, q.run(r, load))
			r.Logf("%s: %+v", q.Name, q.Turns[round])
		}
	}
	return queues
}

func (q *Queue) run(r *rig.Rig, load func(time.Duration) report.Latency) Turn {
	namespace := plain
	if q.OptedIn {
		namespace = optedIn
	}
	job := rig.NewPod("", "spin", "-threads", "1", "-cpu", jobWork.String()).BE()
	job.CPU(q.Request, q.Limit).Memory(256*units.MiB, 0)
	for i := range queued * r.CPUs / 2 {
		r.Job(namespace, fmt.Sprint("job-", i), 1, job)
	}
	defer r.Kube("-n", namespace, "delete", "jobs", "--all", "--cascade=foreground")
	lostEarly := load(warmUp).Lost
	finished, began := len(r.PodsIn(namespace, corev1.PodSucceeded)), time.Now()
	busyBefore, allBefore := readStat(r)
	turn := Turn{Service: load(span)}
	busy, all := readStat(r)
	turn.Service.Lost += lostEarly
	turn.Busy = 100 * units.Percent(busy-busyBefore) / units.Percent(all-allBefore)
	turn.JobsPerMinute = float64(len(r.PodsIn(namespace, corev1.PodSucceeded))-finished) / time.Since(began).Minutes()
	r.Must(rig.Want(len(r.PodsIn(namespace, corev1.PodPending)) > 0, "the queue ran empty"))
	return turn
}

// readStat counts stolen time as neither busy nor there.
func readStat(r *rig.Rig) (busy, all int64) {
	text, err := r.ReadFile(r.Ctx, "/proc/stat")
	r.Must(err)
	var user, nice, system, idle, ioWait, irq, softIRQ int64
	_, err = fmt.Sscan(strings.TrimPrefix(string(text), "cpu"), &user, &nice, &system, &idle, &ioWait, &irq, &softIRQ)
	r.Must(err)
	busy = user + nice + system + irq + softIRQ
	return busy, busy + idle + ioWait
}
