package e2e

import (
	"strings"
	"time"

	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

// statusOfFeedbackAndProblems also shows that the commands find an agent beside them.
func statusOfFeedbackAndProblems(r *rig.Rig) {
	const file = "/run/troubled.yaml"
	r.Must(r.WriteFile(r.Ctx, file, []byte("slo: {namespaces: [default]}")))
	r.Spawned(rig.Launch{Args: []string{"--listen", "127.0.0.1:9753", "--config", file}})
	pods := r.StartAll(
		r.QoSPod("late", rig.SLO{Target: time.Millisecond, Base: 20 * time.Millisecond}),
		r.QoSPod("mute", rig.SLO{Target: time.Second}).With(func(s rig.Spec) { s.Annotations[rig.SLOPrefix+"port"] = "1" }))
	status := []string{node.AgentPath, "status"}
	r.Eventually("the status shows the missed SLO and the failing source", func() error {
		return prints(r, status, true,
			`^Feedback: +slo of default/`+pods[0].Name+`: slack -[\d.]+, latency \S+, target missed, verdict disable`,
			`^Sources: +1 ok, 0 waiting for samples, 1 failing`,
			`^Problem: +default/`+pods[1].Name+`: the pod's SLO has no effect`,
			`^Cluster: +closed`, ` disable_be `)
	})

	r.Must(r.WriteFile(r.Ctx, file, []byte("mode: fast")))
	r.Eventually("the status shows the refusal", func() error {
		return prints(r, status, true, `^Problem: +the config is refused.*"fast"`)
	})
	r.Must(prints(r,
		[]string{node.AgentPath, "doctor", "--node-name", r.Name, "--kubeconfig", r.Kubeconfig, "--config", file}, false,
		`^agent +warn +the config is refused`, `^slo +warn .*the pod's SLO has no effect`, `failed checks: config$`))
}

// partCannotStart puts a file where the memory part keeps its ledger.
func partCannotStart(r *rig.Rig) {
	const stateDir = "/run/blocked"
	r.Must(r.WriteFile(r.Ctx, stateDir+"/memory", nil))
	agent := r.Acting(rig.Launch{Config: rig.NoDelay, Args: []string{"--state-dir", stateDir}})
	p, own := heldPod(r, rig.NewPod("asleep").CPU(400, 900))
	r.Eventually("the pod has a limit on its PIDs", pidLimitIs(r, p.Dir, isSet))

	metrics := agent.Metrics()
	for part, want := range map[string]float64{"cpu": 1, "pids": 1, "memory": 0} {
		healthy := metrics.Of(`part_healthy{part="` + part + `"}`)
		expect(r, healthy == want, "the health of %s is %v", part, healthy)
	}
	const cause = stateDir + "/memory"
	event := awaitEvent(r, r.Name, "PartFailed")
	expect(r, strings.Contains(event.Message, cause), "the Event says %q", event.Message)
	r.Must(prints(r, []string{node.AgentPath, "status", "--listen", agent.Address()}, true, `^Problem: .*`+cause))
	doctor := []string{
		node.AgentPath, "doctor", "--listen", agent.Address(), "--node-name", r.Name, "--kubeconfig", r.Kubeconfig,
	}
	r.Must(prints(r, doctor, false, `^memory +fail .*`+cause, `^cpu +ok`))

	p.Label("")
	p.AwaitSame(own)
}
