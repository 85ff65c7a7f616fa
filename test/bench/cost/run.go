package cost

import (
	"maps"
	"slices"
	"time"

	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

// burstSize is how many pods are created at once.
const burstSize = 50

// Options size a run. Start from [Defaults].
type Options struct {
	// HP and BE count the sleeping pods that fill the node, besides the agent's own.
	HP, BE int
	// Singles is how many of the BE pods are born one at a time, after the others.
	Singles int
	// Labels and Annotations go on each BE pod, for agents that know them by other marks.
	Labels, Annotations map[string]string
	// Relabels is how often an HP pod is labelled BE, and then not.
	Relabels int
	Windows  Windows
	// Outsiders are measured in turn, with Gleaner gone.
	Outsiders []Outsider
	// Dense, if not 0, ends the run by measuring Gleaner with that many pods, all BE.
	Dense int
}

// Defaults fill the node to the kubelet's usual limit of 110 pods. The windows add up to two minutes, in
// which Go collects garbage at least once, and the agent looks for mistakes.
func Defaults() Options {
	return Options{HP: 55, BE: 55, Singles: 10, Relabels: 100, Windows: Windows{Count: 4, Length: 30 * time.Second}}
}

// Outsider is another agent.
type Outsider struct {
	Name string
	// Start returns once the agent is at work, with its process id as the node sees it.
	Start func() (pid int, stop func())
}

// Result is what a run found.
type Result struct {
	Reaction Reaction `json:"reaction"`
	// Footprints holds Gleaner's, and then the outsiders'.
	Footprints []Footprint `json:"footprints"`
	Dense      *Footprint  `json:"dense,omitempty"`
}

// Run deploys Gleaner from the manifest on a node without other pods, fills the node, and measures.
// It leaves the pods running.
func Run(r *rig.Rig, o Options) Result {
	r.Helper()
	if r.Kind != node.Namespace || o.Singles > o.BE || o.Relabels > 0 && o.HP == 0 || o.Dense > 0 && o.Dense < o.HP+o.BE {
		r.Fatalf("cannot measure %+v on a %s node: it takes a namespace node, Singles within BE, an HP pod to relabel, and Dense above HP+BE", o, r.Kind)
	}
	agent := r.Deploy()
	watch := watchIdle(r)
	hp := startInBursts(r, o.HP, rig.NewPod("hp"))
	burst := startInBursts(r, o.BE-o.Singles, o.bePod())
	var singles []*rig.Pod
	for range o.Singles {
		singles = append(singles, r.Start(o.bePod()))
	}
	result := Result{Reaction: Reaction{Burst: watch.births(burst), Single: watch.births(singles)}}
	result.Reaction.Label, result.Reaction.Unlabel = watch.relabel(hp, o.Relabels)
	watch.stop()

	result.Footprints = append(result.Footprints, MeasureGleaner(r, agent, o.Windows))
	for _, outsider := range o.Outsiders {
		r.Undeploy()
		pid, stop := outsider.Start()
		time.Sleep(o.Windows.Length) // Its start is not its cost at rest.
		result.Footprints = append(result.Footprints, Measure(r, outsider.Name, pid, o.Windows))
		stop()
	}
	if o.Dense > 0 {
		agent = r.Deploy()
		for _, p := range hp {
			p.Label("BE")
		}
		startInBursts(r, o.Dense-o.HP-o.BE, o.bePod())
		result.Dense = new(MeasureGleaner(r, agent, o.Windows))
	}
	return result
}

func (o Options) bePod() rig.Spec {
	spec := rig.NewPod("be").BE()
	maps.Copy(spec.Labels, o.Labels)
	spec.Annotations = o.Annotations
	return spec
}

func startInBursts(r *rig.Rig, count int, spec rig.Spec) []*rig.Pod {
	r.Helper()
	var pods []*rig.Pod
	for burst := range slices.Chunk(slices.Repeat([]rig.Spec{spec}, count), burstSize) {
		pods = append(pods, r.StartAll(burst...)...)
	}
	return pods
}
