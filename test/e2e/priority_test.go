package e2e

import (
	"strconv"
	"syscall"
	"time"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/rig"
	"gleaner.dev/gleaner/test/workload/report"
)

// priorityProtectsLatency has a service need 40% of the node, where its request wins it an eighth against the hog's.
func priorityProtectsLatency(r *rig.Rig) {
	const work = 2 * time.Millisecond
	pods := r.StartAll(
		rig.NewPod("service", "serve", "-work", work.String()).CPU(r.Size()/10, 0),
		rig.NewPod("hog", "spin", "-threads", strconv.Itoa(2*r.CPUs)).BE().CPU(r.Size()*7/10, 0),
	)
	service, hog := pods[0], pods[1]
	rate := strconv.Itoa(r.CPUs * int(time.Second/work) * 4 / 10)
	lost := func(with string) units.Percent {
		out, err := r.Run(r.Ctx, "workload", "load", "-target", service.Object().Status.PodIP, "-rate", rate, "-for", "3s",
			"-timeout", "1s")
		r.Must(err)
		answers, err := report.Parse(out)
		r.Must(err)
		r.Logf("with %s: %+v", with, answers)
		return 100 * units.Percent(answers.Lost) / units.Percent(answers.Sent)
	}
	// The load starts once the hog's quota has grown, as for a service that wakes.
	lostWith := func(config string) units.Percent {
		agent := r.Acting(rig.Launch{Config: config})
		defer agent.Stop(syscall.SIGTERM)
		hog.Await("may have most of the node", func(s rig.State) bool { return s.Main().Limit() >= r.Size()*85/100 })
		return lost(config)
	}

	expect(r, lost("no agent") > 50, "the service does well without the agent, so this proves nothing")
	expect(r, lostWith(rig.NoDelay) == 0, "the service lost requests under the default target")
	// A lower target would protect the service by the quota alone. At 100% the hog may keep all that it can take.
	const noHeadroom = "cpu: {admissionDelay: 0s, targetUtilization: 100%"
	expect(r, lostWith(noHeadroom+"}") == 0, "priority did not protect the service")
	if full {
		expect(r, lostWith(noHeadroom+", idlePriority: false}") > 25,
			"the quota alone protects the service, so this proves nothing of priority")
	}
}
