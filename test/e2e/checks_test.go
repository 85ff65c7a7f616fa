package e2e

import (
	"cmp"
	"strconv"
	"strings"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

// expect fails the test, and goes on, unless ok.
func expect(r *rig.Rig, ok bool, found string, args ...any) {
	r.Helper()
	if !ok {
		r.Errorf(found, args...)
	}
}

// cgroupIs checks one cgroup. It needs neither the API server nor the runtime.
func cgroupIs(r *rig.Rig, dir string, ok func(rig.Cgroup) bool) func() error {
	return func() error {
		group, err := r.CgroupAt(dir)
		return cmp.Or(err, rig.Want(ok(group), "the cgroup has %v", group))
	}
}

func isIdle(g rig.Cgroup) bool { return g.Idle }

func atMost(limit units.Millicores) func(rig.Cgroup) bool {
	return func(g rig.Cgroup) bool { return g.Limit() > 0 && g.Limit() <= limit }
}

func above(quota units.Millicores) func(rig.Cgroup) bool {
	return func(g rig.Cgroup) bool { return g.Limit() > quota }
}

// awaitGrowth waits until a pod's quota is well above the minimum.
func awaitGrowth(r *rig.Rig, p *rig.Pod) {
	r.Helper()
	p.Await("has grown", func(s rig.State) bool { return s.Main().Limit() > 5*r.Minimum() })
}

// heldPod starts a pod, notes what the kubelet set, and then has it held back.
func heldPod(r *rig.Rig, spec rig.Spec) (*rig.Pod, rig.State) {
	r.Helper()
	p := r.Start(spec)
	own := p.State()
	p.Label("BE")
	p.AwaitHeld()
	return p, own
}

// labelAll notes what the kubelet set for some pods, and then labels them best-effort.
func labelAll(pods []*rig.Pod) []rig.State {
	var own []rig.State
	for _, p := range pods {
		own = append(own, p.State())
		p.Label("BE")
	}
	return own
}

// unlabelAll removes the labels and waits until each pod has its own values again.
func unlabelAll(pods []*rig.Pod, own []rig.State) {
	for _, p := range pods {
		p.Label("")
	}
	for i, p := range pods {
		p.AwaitSame(own[i])
	}
}

// limited is a busy pod whose limit is well above the minimum, and well below a quiet node's budget.
func limited(r *rig.Rig, name string) rig.Spec {
	return rig.NewPod(name, "spin").CPU(100, 3*r.Minimum())
}

// awaitLimit waits until a limited pod has grown to its limit, where its quota then rests.
func awaitLimit(r *rig.Rig, p *rig.Pod) {
	r.Helper()
	p.Await("has grown to its limit", func(s rig.State) bool { return s.Main().Limit() == 3*r.Minimum() })
}

// pausedLoad returns an HP pod that fills the node once it is sent SIGCONT.
func pausedLoad(r *rig.Rig) *rig.Pod {
	r.Helper()
	p := r.Start(rig.NewPod("load", "spin").CPU(r.Size()/2, 0))
	p.Signal("STOP")
	r.Cleanup(func() { p.Signal("CONT") })
	return p
}

func noErrorsLogged(r *rig.Rig, agent *rig.Agent) {
	r.Helper()
	expect(r, agent.Said("level=ERROR")+agent.Said("refused an update") == 0,
		"the agent logged a failure:\n%s", agent.Log())
}

func serviceLog(r *rig.Rig, name node.ServiceName) string {
	r.Helper()
	log, err := r.Service(name).Log(r.Ctx)
	r.Must(err)
	return log
}

// runtimeUpdates counts, in containerd's own log, the updates of containers whose id starts with prefix.
func runtimeUpdates(r *rig.Rig, prefix string) int {
	r.Helper()
	return strings.Count(serviceLog(r, node.Containerd), `UpdateContainerResources for \"`+prefix)
}

func query(r *rig.Rig, influxQL string) []node.Row {
	r.Helper()
	rows, err := r.Influx(r.Ctx, influxQL)
	r.Must(err)
	return rows
}

func number(r *rig.Rig, row node.Row, column string) float64 {
	r.Helper()
	value, err := strconv.ParseFloat(row[column], 64)
	if err != nil {
		r.Fatalf("%s is not a number in %v", column, row)
	}
	return value
}

// reconfigureKubelet lasts until the test ends. Call it before making pods.
func reconfigureKubelet(r *rig.Rig, yaml string) {
	r.Helper()
	r.Cleanup(func() { r.Must(r.ReconfigureKubelet(r.Ctx, "")) })
	r.Must(r.ReconfigureKubelet(r.Ctx, yaml))
}

// stopService stops a daemon until the test ends, or until it is started again.
func stopService(r *rig.Rig, name node.ServiceName) *node.Service {
	r.Helper()
	service := r.Service(name)
	r.Cleanup(func() { r.Must(service.Start(r.Ctx)) })
	r.Must(service.Stop(r.Ctx))
	return service
}

// withoutTicks starts an agent whose first tick is a minute away, so that only events can move it.
func withoutTicks(r *rig.Rig, args ...string) *rig.Agent {
	r.Helper()
	agent := r.Spawned(rig.Launch{Config: "cpu: {interval: 1m, admissionDelay: 0s}", Args: args})
	awaitLog(r, agent, "acting on the node")
	return agent
}

func awaitLog(r *rig.Rig, agent *rig.Agent, text string) {
	r.Helper()
	r.Eventually("the agent says "+text, func() error {
		return rig.Want(agent.Said(text) == 1, "it said:\n%s", agent.Log())
	})
}
