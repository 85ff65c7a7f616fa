package e2e

import (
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
			`^Feedback: +slo of default/`+pods[0].Name+`: slack -[\d.]+, latency \S+, target missed, rung disable`,
			`^Sources: +1 ok, 0 waiting for samples, 1 failing`, `^Problem: +the SLO of default/`+pods[1].Name+` has no effect`,
			`^Cluster: +closed`, ` disable_be `)
	})

	r.Must(r.WriteFile(r.Ctx, file, []byte("mode: fast")))
	r.Eventually("the status shows the refusal", func() error {
		return prints(r, status, true, `^Problem: +the config is refused.*"fast"`)
	})
	r.Must(prints(r,
		[]string{node.AgentPath, "doctor", "--node-name", r.Name, "--kubeconfig", r.Kubeconfig, "--config", file}, false,
		`^agent +warn +the config is refused`, `^slo +warn +an SLO has no effect`, `failed checks: config$`))
}
