package e2e

import (
	"slices"
	"time"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

func awaitFeedback(r *rig.Rig, agent *rig.Agent, what string, ok func(stats.Feedback) bool) {
	r.Helper()
	r.Eventually(what, func() error {
		f := agent.Status().Feedback
		return rig.Want(ok(f), "feedback is %+v", f)
	})
}

// feedback walks the ladder with a real histogram. How fast and how steadily is the benchmark's matter.
func feedback(r *rig.Rig) {
	const target = 200 * time.Millisecond
	hog := r.Start(rig.NewPod("hog", "spin").BE())
	dir := hog.State().Main().Dir
	service := r.Serve(r.QoSPod("service",
		rig.SLO{Target: target, Penalty: 2 * target / time.Duration(r.CPUs), Neighbour: hog.Dir}))
	service.Cause(false)
	agent := r.Acting(rig.Launch{
		Config: rig.NoDelay + "\nslo: {namespaces: [default]}", Args: []string{"--influx-url", r.InfluxURL},
	})
	full := above(r.Size() * 6 / 10)
	r.Eventually("the hog has most of the node", cgroupIs(r, dir, full))

	service.Cause(true)
	awaitFeedback(r, agent, "the service has slack again, beside a hog that is held", func(f stats.Feedback) bool {
		return f.Capped && f.Ceiling > 2*r.Minimum() && f.Ceiling < r.Size()/2 && f.Slack > 0 &&
			f.App == "default/"+service.Name
	})

	service.Delay(3 * target)
	r.Eventually("the hog is disabled", cgroupIs(r, dir, atMost(10)))
	awaitFeedback(r, agent, "BE work is cleared", func(f stats.Feedback) bool { return f.NotTheCause })

	service.Delay(0)
	service.Cause(false)
	r.Within(2*time.Minute, "the hog has most of the node again", cgroupIs(r, dir, full))
	r.Eventually("InfluxDB has the actions", func() error {
		rows := query(r, `SELECT action, latency FROM cpu_quota WHERE qos_app = 'default/`+service.Name+`' AND latency > 0`)
		missing := slices.DeleteFunc([]stats.Action{stats.Disable, stats.Enable, stats.Grow}, func(action stats.Action) bool {
			return slices.ContainsFunc(rows, func(row node.Row) bool { return row["action"] == string(action) })
		})
		return rig.Want(len(missing) == 0, "it lacks %v", missing)
	})
	noErrorsLogged(r, agent)
}

// pressure takes priority away, so that a hog with a large request really keeps an HP pod waiting.
func pressure(r *rig.Rig) {
	pods := r.StartAll(
		rig.NewPod("throttled", "spin", "-threads", "1").CPU(100, 100),
		rig.NewPod("victim", "spin", "-threads", "1").CPU(10, 0),
		rig.NewPod("hog", "spin").BE().CPU(r.Size()/2, 0),
	)
	throttled, victim := pods[0], pods[1]
	victim.Signal("STOP")
	r.Cleanup(func() { victim.Signal("CONT") })
	agent := r.Acting(rig.Launch{
		Config: "cpu: {idlePriority: false, targetUtilization: 100%, minQuota: 40%}\nfeedback: {maxPressure: 5%}",
	})
	defer r.Throughout("a pod's own limit is not taken for interference", func() error {
		f := agent.Status().Feedback
		time.Sleep(time.Second)
		return rig.Want(f.App != "default/"+throttled.Name, "feedback is %+v", f)
	})()
	awaitFeedback(r, agent, "pressure is read", func(f stats.Feedback) bool {
		return f.Source == stats.Pressure && f.Band != ""
	})
	agent.Ticks(12)

	victim.Signal("CONT")
	awaitFeedback(r, agent, "the victim's pressure cuts BE work", func(f stats.Feedback) bool {
		return f.App == "default/"+victim.Name && f.Band == stats.Shrinking && f.Capped
	})
}
