package cost

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

const (
	// fullNode is the kubelet's usual limit of pods. The agent's own comes on top.
	fullNode = 110
	// burstSize is how many pods are created at once.
	burstSize = 55
	// stateWithin leaves BE pods time to fill the memory on the least CPU that the agent gives them.
	stateWithin = 3 * time.Minute
)

// stage is the node, with the pods and the agent that one case leaves to the next.
type stage struct {
	*rig.Rig
	Options
	daemonSet *daemonSet
	// builds holds the working tree's, and then the baseline if there is one.
	builds []build
	disk   *rig.Disk
	hp, be []*rig.Pod
}

func newStage(r *rig.Rig, o Options) *stage {
	r.Helper()
	r.Must(rig.Want(r.Kind == node.Namespace, "cost cannot be measured on a %s node: use a namespace node", r.Kind))
	s := &stage{Rig: r, Options: o, builds: []build{workingTree}, disk: r.Disk()}
	if o.Baseline != "" {
		s.builds = append(s.builds, loadBaseline(r, o.Baseline))
	}
	s.daemonSet = deploy(r)
	return s
}

// sleeper is a pod that does nothing until [stage.busy] wakes it.
func (s *stage) sleeper(name string) rig.Spec {
	return rig.NewPod(name, "busy", "-dir", rig.DiskDir, "-cache", fmt.Sprint(int64(busyPodCache/units.MiB))).On(s.disk)
}

func (s *stage) bestEffort(spec rig.Spec) rig.Spec {
	maps.Copy(spec.BE().Labels, s.Labels)
	spec.Annotations = s.Annotations
	return spec
}

func (s *stage) startInBursts(count int, spec rig.Spec) (pods []*rig.Pod) {
	s.Helper()
	for burst := range slices.Chunk(slices.Repeat([]rig.Spec{spec}, count), burstSize) {
		pods = append(pods, s.StartAll(burst...)...)
	}
	return pods
}

// fill starts sleepers until the node has so many of each class.
func (s *stage) fill(hp, be int) {
	s.hp = append(s.hp, s.startInBursts(hp-len(s.hp), s.sleeper("hp"))...)
	s.be = append(s.be, s.startInBursts(be-len(s.be), s.bestEffort(s.sleeper("be")))...)
}

// fillWithBE leaves the node with so many pods, all BE.
func (s *stage) fillWithBE(count int) {
	for _, p := range s.hp {
		p.Label("BE")
	}
	s.be = append(s.be, s.hp...)
	s.hp = nil
	if len(s.be) > count {
		s.Remove(s.be[count:]...)
		s.be = s.be[:count]
	}
	s.fill(0, count)
}

// scenario is how the agents are measured in one case.
type scenario struct {
	Case
	title string
	// config is the agents' config file.
	config string
	// load lasts for one turn.
	load func()
	// holds, if set, checks that the node is in the state that the case is about, before and after each turn.
	holds func() error
}

// compare has the builds take turns in the order AB BA AB. So a drift of the machine falls on both alike, and
// every other change of the agent is saved.
func (s *stage) compare(c scenario) Comparison {
	s.Helper()
	turns := map[build][]Turn{}
	order := slices.Clone(s.builds)
	for round := range s.Rounds {
		for _, b := range order {
			turn := s.turn(b, c)
			turns[b] = append(turns[b], turn)
			s.Logf("%s; round %d; %s: %v", c.title, round+1, b.name, turn)
		}
		slices.Reverse(order)
	}
	result := Comparison{Case: c.Case, Title: c.title, Gleaner: Footprint{workingTree.name, turns[workingTree]}}
	for _, baseline := range s.builds[1:] {
		result.Baseline = &Footprint{baseline.name, turns[baseline]}
	}
	return result
}

func (s *stage) turn(b build, c scenario) Turn {
	s.Helper()
	agent := s.daemonSet.run(b, c.config)
	if c.holds != nil {
		s.Within(stateWithin, "the node has "+c.title, c.holds)
	}
	s.daemonSet.settle()
	written := pointsWritten(agent)
	turn := measure(s.Rig, s.daemonSet.pid(), c.load)
	s.Must(rig.Want(pointsWritten(agent) > written, "%s wrote nothing to InfluxDB in its turn", b.name))
	if c.holds != nil {
		// An agent may lift one pod's bound for a moment.
		s.Within(ShortestTurn, "the node still has "+c.title, c.holds)
	}
	return turn
}

func pointsWritten(agent *rig.Agent) float64 {
	return agent.Metrics().Of("influx_written_points_total")
}

func (s *stage) wait() { time.Sleep(s.Turn) }
