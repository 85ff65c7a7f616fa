package bench

import "slices"

// Trial is a case, and who takes it.
type Trial struct {
	Case
	Contenders []Contender
}

// DefaultTrials fit a quarter of an hour, unless all are wanted. Others join Gleaner on the typical
// node: an outside agent where pods are placed, and Gleaner with another config where they are only labelled.
func DefaultTrials(all bool, others []Contender) []Trial {
	var trials []Trial
	add := func(c Case, builtin ...string) {
		contenders := slices.DeleteFunc(Builtin(), func(each Contender) bool { return !slices.Contains(builtin, each.Name) })
		for _, other := range others {
			if c.Placement.typical() && other.outside == (c.Placement == TypicalPlaced) {
				contenders = append(contenders, other)
			}
		}
		trials = append(trials, Trial{c, contenders})
	}
	add(Case{RPC, JobMix, TypicalPlaced, Light}, Alone, Plain, Gleaner)
	add(Case{RPC, JobMix, Typical, Light}, Gleaner)
	add(Case{RPC, JobMix, TypicalPlaced, Heavy}, Plain, Gleaner)
	add(Case{RPC, JobMix, Typical, Heavy}, Gleaner)
	for _, placement := range []Placement{Burstable, BurstableFree, Guaranteed, GuaranteedFree} {
		add(Case{RPC, Spinner, placement, Heavy}, Gleaner)
	}
	add(Case{RPC, Spinner, Mixed, Light}, Gleaner)
	if all {
		add(Case{RPC, Spinner, MixedAwake, Light}, Gleaner)
		add(Case{RPC, Spinner, MixedBurstable, Light}, Gleaner)
		add(Case{Redis, Streamer, Burstable, Heavy}, Gleaner)
		add(Case{RPC, Spinner, Burstable, Step}, Gleaner)
	}
	return trials
}
