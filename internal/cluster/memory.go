package cluster

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// memoryUse is all zero if the part is off, or could not measure.
func (t tick) memoryUse() stats.MemoryUse {
	if t.Memory == nil || t.Memory.Use == nil {
		return stats.MemoryUse{}
	}
	return *t.Memory.Use
}

// heldBy returns 0 for a service, and for a pod that is not measured.
func (t tick) heldBy(uid types.UID) units.Bytes {
	if t.Memory == nil {
		return 0
	}
	return t.Memory.Held[uid]
}

// shortOfMemory is also true if a kill has made room since the tick before.
func (t tick) shortOfMemory() bool {
	return t.Memory != nil && (t.Memory.Action == stats.MemoryClose || t.Memory.Action == stats.MemoryKill)
}

// pickForMemory takes as many of the report's victims as cover the shortfall, with those that are leaving already.
func (e evictor) pickForMemory(s Eviction, t tick, pods []podtracker.Pod) (verdicts []Verdict) {
	if t.Memory == nil || !t.Memory.Evict || t.Time.Before(e.memoryNotBefore) {
		return nil
	}
	use := t.memoryUse()
	missing := use.Shortfall
	for _, victim := range t.Memory.Victims {
		if e.isLeaving(victim.UID, t.Time) {
			missing -= victim.Held
		}
	}
	for _, victim := range t.Memory.Victims {
		if missing <= 0 {
			break
		}
		i := slices.IndexFunc(pods, func(pod podtracker.Pod) bool { return pod.UID == victim.UID })
		if i < 0 || !e.mayEvict(s, pods[i], t.Time) {
			continue
		}
		v := Verdict{Pod: pods[i], cause: forMemory, Why: fmt.Sprintf("it held %v, and the node stayed short of memory: %v", victim.Held, use)}
		if slices.ContainsFunc(t.Memory.Pinned, func(pinned stats.Victim) bool { return pinned.UID == victim.UID }) {
			v.cause = forPinnedMemory
		}
		verdicts = append(verdicts, v)
		missing -= victim.Held
	}
	return verdicts
}

// describeKill words a kill for the pod's owner, in its Event and in its conditions.
func describeKill(kill stats.Kill) string {
	asked := "no memory"
	if kill.Asked > 0 {
		asked = kill.Asked.String()
	}
	return fmt.Sprintf("This best-effort pod held %v, and was killed because %s. It had asked for %s", kill.Held, kill.Why, asked)
}

// readMemory tells each victim's owner.
func (n *notices) readMemory(t tick) {
	if t.Memory == nil {
		return
	}
	about := func(v stats.Victim, reason, message string) notice {
		return notice{about: podNamed(v.Namespace, v.Name, v.UID), reason: reason, message: message}
	}
	for _, kill := range t.Memory.NewKills {
		n.add(kill.Time, about(kill.Victim, KilledForMemory, describeKill(kill)), n.kills)
	}
	for _, pod := range t.Memory.Pinned {
		n.holdForOwner(t.Time, about(pod, MemoryNotFreed, fmt.Sprintf(
			"The pod was killed for memory, but keeps %v in a tmpfs: only evicting or deleting it frees that", pod.Held)), 0)
	}
}
