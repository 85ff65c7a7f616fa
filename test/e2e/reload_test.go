package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

// publishConfig changes the agent's ConfigMap, and waits until the agent's metrics show the outcome.
func publishConfig(r *rig.Rig, agent *rig.Agent, text string, reloads, valid float64) {
	r.Helper()
	quoted, err := json.Marshal(text)
	r.Must(err)
	r.Kube("-n", rig.AgentNamespace, "patch", "configmap", "gleaner", "-p",
		fmt.Sprintf(`{"data":{"config.yaml":%s}}`, quoted))
	var nudged time.Time
	r.Within(3*time.Minute, "the agent has read "+text, func() error {
		// Any change to a pod makes the kubelet refresh its volumes, from a cache that may lag.
		if time.Since(nudged) > 2*time.Second {
			nudged = time.Now()
			r.Kube("-n", rig.AgentNamespace, "annotate", "--overwrite", "pod", agent.Pod.Name,
				fmt.Sprint("refreshed=", nudged.UnixNano()))
		}
		m := agent.Metrics()
		return rig.Want(m.Of("config_reloads_total") == reloads && m.Of("config_valid") == valid,
			"it has %v reloads, and valid is %v", m.Of("config_reloads_total"), m.Of("config_valid"))
	})
}

func configMapReload(r *rig.Rig) {
	agent := r.Deploy()
	p := r.Start(rig.NewPod("batch", "sleep").With(func(s rig.Spec) { s.Labels = map[string]string{"tier": "batch"} }))
	own := p.State()
	const rule = "bestEffort: {selectors: [tier=batch]}\n"
	check := func(text string) string {
		r.Must(r.WriteFile(r.Ctx, "/run/next.yaml", []byte(text)))
		return squeezed(outputOf(r, node.AgentPath, "config", "check", "/run/next.yaml", "--against-cluster", "--kubeconfig",
			r.Kubeconfig))
	}
	out := check(rule)
	expect(r, strings.Contains(out, "Against the ConfigMap gleaner/gleaner, the class of 1 of ") &&
		strings.HasSuffix(out, "# default "+p.Name+" HP BE selector tier=batch"), "the check says: %s", out)

	publishConfig(r, agent, rule, 1, 1)
	p.AwaitHeld()
	out = squeezed(outputOf(r, node.AgentPath, "pods", "--kubeconfig", r.Kubeconfig, "--name", p.Name))
	expect(r, strings.HasSuffix(out, "BE selector tier=batch"), "`pods` does not follow the ConfigMap: %s", out)
	out = check("{}")
	expect(r, strings.HasSuffix(out, p.Name+" BE HP default"), "the check says: %s", out)

	// The quota is pinned, so that the node's load has no say in it.
	publishConfig(r, agent, rule+"cpu: {minQuota: 120m, maxQuota: 120m, period: 50ms}", 2, 1)
	pinned := func(s rig.State) bool { return s.Main().Limit() == 120 && s.Main().Period == 50_000 }
	p.Await("has the new quota and period", pinned)

	publishConfig(r, agent, "mode: enforce\ncpu: {minQouta: 5%}", 2, 0)
	agent.Ticks(2)
	refused := agent.Status().Config.Refused
	expect(r, strings.Contains(refused, `line 2: unknown key "cpu.minQouta"`), "the status gives the refusal %q", refused)
	expect(r, agent.Said("refusing the config file") == 1, "the agent said:\n%s", agent.Log())
	p.Await("still follows the last good config", pinned)

	publishConfig(r, agent, "{}", 3, 1)
	p.AwaitSame(own)
	restarts := agent.Pod.Object().Status.ContainerStatuses[0].RestartCount
	expect(r, restarts == 0, "the agent restarted %d times", restarts)
}

func hyperpilotConfig(r *rig.Rig) {
	const file = `{
	"mode" : "k8s", "ctlloc" : "in",
	"net_controller": {"iface_ext": "eth0"},
	"quota_controller": {
		"period": 0.5, "min_be_quota": 0.08, "max_be_quota": 0.08, "min_shares": 2,
		"load_threshold_shrink": 72.0, "load_threshold_grow": 50.0, "disabled": %t
	}
}`
	const warning = "have no effect: mode, ctlloc, net_controller, quota_controller.min_shares"
	const path = "/run/hyperpilot/config.json"
	r.Must(r.WriteFile(r.Ctx, path, fmt.Appendf(nil, file, false)))
	stderr := r.Sh(`"$1" config check "$2" 2>&1 >/dev/null`, node.AgentPath, path)
	expect(r, strings.Count(stderr, "\n") == 1 && strings.Contains(stderr, warning), "the check warns: %s", stderr)

	agent := r.Acting(rig.Launch{Args: []string{"--config", path}})
	p := r.Start(rig.NewPod("job", "sleep"))
	own := p.State()
	p.Label("BE")
	p.Await("has the file's share of the node", func(s rig.State) bool { return s.Main().Limit() == r.Size()*8/100 })
	expect(r, agent.Said("target=72%") == 1 && agent.Said(warning) == 1, "the agent said:\n%s", agent.Log())

	r.Must(r.WriteFile(r.Ctx, path, fmt.Appendf(nil, file, true)))
	p.AwaitSame(own)
	r.Eventually("the agent observes", func() error { return rig.Want(agent.Status().Mode == "observe", "it does not") })
}
