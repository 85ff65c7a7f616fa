package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

// footprint is what a leak would show in.
type footprint struct {
	goroutines, descriptors, watches, series, heapMiB, residentMiB float64
}

func measureFootprint(r *rig.Rig, agent *rig.Agent) footprint {
	r.Helper()
	m := agent.Metrics()
	// The counters of the pods' namespace outlive the pods.
	maps.DeleteFunc(m, func(name string, _ float64) bool { return strings.HasPrefix(name, "gleaner_namespace_") })
	watches, err := strconv.ParseFloat(strings.TrimSpace(r.Sh(
		`cat /proc/$(head -n 1 "$1/cgroup.procs")/fdinfo/* 2>/dev/null | grep -c ^inotify`,
		agent.Pod.State().Containers["gleaner"].Dir)), 64)
	r.Must(err)
	// The collector's next goal is twice the live heap, so it does not swing with the garbage.
	return footprint{
		goroutines: m["go_goroutines"], descriptors: m["process_open_fds"], watches: watches, series: float64(len(m)),
		heapMiB: m["go_memstats_next_gc_bytes"] / 2 / (1 << 20), residentMiB: m["process_resident_memory_bytes"] / (1 << 20),
	}
}

func awaitFootprint(r *rig.Rig, agent *rig.Agent, before footprint, when string) {
	r.Helper()
	r.Within(5*time.Minute, "the footprint is back "+when, func() error {
		time.Sleep(2 * time.Second)
		now := measureFootprint(r, agent)
		ok := now.goroutines <= before.goroutines+5 && now.descriptors <= before.descriptors+10 &&
			now.watches == before.watches && now.series <= before.series && now.heapMiB <= before.heapMiB+2
		if ok {
			r.Logf("%s: %+v", when, now)
		}
		return rig.Want(ok, "it went from %+v to %+v", before, now)
	})
}

// scale fills the node with BE pods, takes InfluxDB away for a minute, and meanwhile runs 200 short-lived
// containers. The tests of pkg/stats have an outage of ten minutes.
func scale(r *rig.Rig) {
	const pods, jobs, containersPerJob, outage = 250, 20, 10, time.Minute
	agent := r.Deploy()
	agent.Ticks(6)
	empty := measureFootprint(r, agent)
	r.Logf("with no BE pod: %+v", empty)

	var specs []rig.Spec
	for range pods {
		specs = append(specs, rig.NewPod("many").BE())
	}
	var residents []*rig.Pod
	for batch := range slices.Chunk(specs, 50) {
		residents = append(residents, r.StartAll(batch...)...)
	}
	for _, p := range residents {
		p.AwaitHeld()
	}
	agent.Ticks(25)
	filled := measureFootprint(r, agent)
	r.Logf("with %d BE pods: %+v", pods, filled)

	influx := stopService(r, node.InfluxDB)
	began, before := time.Now(), agent.Metrics()
	var churn []*rig.Pod
	for range jobs {
		churn = append(churn, r.Create(rig.NewPod("short").BE().With(func(s rig.Spec) {
			s.Main().Command, s.Spec.RestartPolicy = []string{"sleep", "1"}, corev1.RestartPolicyNever
			for i := range containersPerJob - 1 {
				step := *s.Main()
				step.Name = fmt.Sprint("step-", i)
				s.Spec.InitContainers = append(s.Spec.InitContainers, step)
			}
		})))
	}
	for _, p := range churn {
		r.Within(20*time.Minute, p.Name+" has run all its containers", func() error {
			time.Sleep(time.Second)
			return rig.Want(p.Object().Status.Phase == corev1.PodSucceeded, "it is %s", p.Object().Status.Phase)
		})
	}
	r.Remove(churn...)
	r.Logf("%d containers ran in %v", jobs*containersPerJob, time.Since(began).Round(time.Second))
	time.Sleep(time.Until(began.Add(outage)))

	r.Must(influx.Start(r.Ctx))
	awaitEveryTick(r, agent, node.Database, began.Add(-time.Second), before.Of("ticks_total")+1)
	rows := query(r,
		fmt.Sprintf(`SELECT count(quota) FROM container_cpu WHERE pod_name =~ /^many-/ AND time >= %d AND time < %d`,
			began.UnixNano(), began.Add(outage).UnixNano()))
	expect(r, number(r, rows[0], "count") >= pods*(outage.Seconds()/10-1),
		"of the outage's container points, InfluxDB has %v", rows)
	after := agent.Metrics()
	late := after.Of("late_ticks_total") - before.Of("late_ticks_total")
	expect(r, late+after.Of("influx_dropped_points_total") == 0,
		"%v late ticks, %v lost points", late, after.Of("influx_dropped_points_total"))
	r.Logf("%v points arrived late; %v short-lived containers were admitted", rows[0]["count"],
		after.Of("admissions_total")-before.Of("admissions_total"))

	awaitFootprint(r, agent, filled, "after the short-lived containers")
	for batch := range slices.Chunk(residents, 50) {
		r.Remove(batch...)
	}
	awaitFootprint(r, agent, empty, "after all pods have gone")
	r.Must(r.LedgerIsEmpty())
	noErrorsLogged(r, agent)
}
