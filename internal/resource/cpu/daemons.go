package cpu

import (
	"gleaner.dev/gleaner/internal/resource/cpu/policy"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// daemonGauge follows the cgroups beside kubepods, such as system.slice.
// It reads them only while much runs outside pods.
type daemonGauge struct {
	busy bool
	// usage is by directory.
	usage map[string]counter
}

// follow takes in a tick's load, which is nil if it is unknown.
func (g *daemonGauge) follow(load *stats.Load, node units.Millicores) {
	g.busy = load != nil && load.System.Of(node) > policy.BusySystem
}

// read leaves out a cgroup that it cannot read, or has not read before.
func (g *daemonGauge) read(s *shared) (daemons []policy.Daemons) {
	before := g.usage
	g.usage = nil
	if !g.busy {
		return nil
	}
	podsWeight, err := s.kubepods.Weight()
	if err != nil {
		return nil
	}
	g.usage = map[string]counter{}
	for _, group := range s.Cgroups.BesidePods() {
		usage := before[group.Dir()]
		used, known := usage.advance(group.Usage())
		g.usage[group.Dir()] = usage
		if weight, err := group.Weight(); known && err == nil && !yields(s.Cgroups, weight) {
			use := units.Rate(used, s.tick.Elapsed)
			daemons = append(daemons, policy.Daemons{Use: use, Weight: weight, PodsWeight: podsWeight})
		}
		group.Close()
	}
	return daemons
}

// yields is true of a cgroup that its owner has made a background one.
func yields(tree *cgroups.Tree, weight cgroups.Weight) bool { return weight < tree.DefaultWeight() }
