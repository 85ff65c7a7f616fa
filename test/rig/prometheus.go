package rig

import (
	"context"
	"fmt"

	"gleaner.dev/gleaner/test/node"
)

// Prometheus runs it until the test ends. It scrapes one address each second, and labels it with
// the job and the node's name. It loads the rule files, which are paths on the node.
func (r *Rig) Prometheus(job, address string, rules ...string) {
	r.Helper()
	config := fmt.Sprintf(`global: {scrape_interval: 1s, evaluation_interval: 1s}
scrape_configs: [{job_name: %q, static_configs: [{targets: [%q], labels: {node: %q}}]}]
rule_files:
`, job, address, r.Name)
	for _, path := range rules {
		config += fmt.Sprintf("- %q\n", path)
	}
	r.Must(r.StartPrometheus(r.Ctx, config))
	r.Cleanup(func() { r.Must(r.Service(node.Prometheus).Stop(context.WithoutCancel(r.Ctx))) })
	r.Eventually("Prometheus scrapes "+job, func() error {
		rows, err := r.PromQL(r.Ctx, fmt.Sprintf("up{instance=%q} == 1", address))
		return Want(len(rows) > 0, "it has no sample (error: %v)", err)
	})
}

// Address is where the agent's HTTP interface listens.
func (a *Agent) Address() string { return a.address }
