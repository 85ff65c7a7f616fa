package cluster

import (
	"slices"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
)

// pickForShortfall serves the first part that asks for evictions, and for which a pod may go.
func (e evictor) pickForShortfall(s Eviction, t tick, pods []podtracker.Pod) []Verdict {
	if t.Time.Before(e.shortfallNotBefore) {
		return nil
	}
	for i := range t.Parts {
		shortfall := t.Parts[i].Shortfall
		if shortfall == nil {
			continue
		}
		if verdicts := e.cover(s, t, shortfall, pods); len(verdicts) > 0 {
			return verdicts
		}
	}
	return nil
}

// cover takes as many victims as make up the shortfall, together with those that are leaving already.
func (e evictor) cover(s Eviction, t tick, shortfall *stats.Shortfall, pods []podtracker.Pod) (verdicts []Verdict) {
	missing := shortfall.Missing
	for _, victim := range shortfall.Victims {
		if e.isLeaving(victim.UID, t.Time) {
			missing -= victim.Frees
		}
	}
	for _, victim := range shortfall.Victims {
		if missing <= 0 {
			break
		}
		i := slices.IndexFunc(pods, func(pod podtracker.Pod) bool { return pod.UID == victim.UID })
		if i < 0 || !e.mayEvict(s, pods[i], t.Time) {
			continue
		}
		v := Verdict{Pod: pods[i], Why: victim.Why, cause: forShortfall, shortfall: shortfall}
		if victim.Killed {
			v.cause = afterKill
		}
		verdicts = append(verdicts, v)
		missing -= victim.Frees
	}
	return verdicts
}
