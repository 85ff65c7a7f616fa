package cgroups

import (
	"strconv"

	"gleaner.dev/gleaner/pkg/units"
)

const noPIDLimit = "max"

// PIDsInUse reads how many threads the group and its descendants have.
func (g *Group) PIDsInUse() (units.PIDs, error) { return parsed(g, PIDs, "pids.current", parsePIDs) }

// PIDLimit reads how many they may have, which can be [units.NoPIDLimit].
func (g *Group) PIDLimit() (units.PIDs, error) { return parsed(g, PIDs, "pids.max", parsePIDs) }

// SetPIDLimit ends no thread. At or above the limit, a fork fails with EAGAIN.
func (g *Group) SetPIDLimit(limit units.PIDs) error {
	if limit == units.NoPIDLimit {
		return g.write(PIDs, "pids.max", noPIDLimit)
	}
	return g.write(PIDs, "pids.max", strconv.FormatInt(int64(limit), 10))
}

func parsePIDs(text []byte) (units.PIDs, error) {
	if string(text) == noPIDLimit {
		return units.NoPIDLimit, nil
	}
	count, err := parseCount(text)
	return units.PIDs(count), err
}
