package memstats

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gleaner.dev/gleaner/pkg/units"
)

// Figures are those of the part for memory, at one tick.
type Figures struct {
	// Use is nil if it could not be measured.
	Use *Use `json:"use"`
	// Problem says what the part cannot do, and why.
	Problem   string `json:"problem,omitempty" influx:"memory.problem" if:"Problem" help:"What keeps the agent from protecting memory."`
	Protected bool   `json:"-" metric:"memory_protected" help:"1 if memory can be measured, and BE pods confined and killed."`

	Action     Action      `json:"action" influx:"memory.action" help:"The strongest step since the tick before: none, confine, close or kill. In observe mode it is not taken."`
	Confined   int         `json:"confinedPods" influx:"memory.confined_pods" metric:"memory_confined_pods" help:"BE pods with a bound on their memory."`
	Kills      int64       `json:"kills" influx:"memory.kills" metric:"memory_kills_total" help:"Kills of BE pods for memory since the agent started."`
	Freed      units.Bytes `json:"killedBytes" influx:"memory.killed_bytes" metric:"memory_killed_bytes_total" help:"What those pods held."`
	CacheTaken units.Bytes `json:"cacheTakenBytes" influx:"memory.cache_taken_bytes" metric:"memory_cache_taken_bytes_total" help:"Cache that the agent has asked running services for, since it started."`

	LongestGap time.Duration `json:"longestGapNanoseconds,omitempty" influx:"memory.longest_gap_ms" if:"LongestGap" help:"The longest time between two looks since the tick before, while headroom was below its minimum."`

	// LastKills holds the last few, and NewKills all since the tick before. Each ends with the latest.
	LastKills []Kill `json:"lastKills,omitempty"`
	NewKills  []Kill `json:"-"`
	// Held has what the kernel cannot take from each pod that may be killed.
	Held map[types.UID]units.Bytes `json:"-"`
	// Victims holds the pods that may go, the first to go first. It is set only while memory is short.
	Victims []Victim `json:"victims,omitempty"`
	// Evict is set once the shortfall has lasted for long enough to evict Victims for it.
	Evict bool `json:"-"`
	// Pinned holds the pods that were killed, and kept what they have in a tmpfs.
	Pinned []Victim `json:"pinned,omitempty"`
}

// Action is a step that protects the services' memory.
type Action string

// The steps, from the mildest up.
const (
	None    Action = "none"
	Confine Action = "confine"
	Close   Action = "close"
	Killing Action = "kill"
)

// Use is the state of the node's memory.
type Use struct {
	Allocatable units.Bytes `json:"allocatableBytes" influx:"memory.allocatable_bytes" metric:"memory_allocatable_bytes" help:"The memory that pods may have."`
	Headroom    units.Bytes `json:"headroomBytes" influx:"memory.headroom_bytes" metric:"memory_headroom_bytes" help:"What pods can still take if all cache gives way."`
	Target      units.Bytes `json:"targetBytes" influx:"memory.target_bytes" metric:"memory_target_bytes" help:"The headroom that the agent keeps: memory.headroom on this node."`
	Spare       units.Bytes `json:"spareBytes" influx:"memory.spare_bytes" metric:"memory_spare_bytes" help:"Headroom less the cache that services are known to use."`

	HPWorkingSet units.Bytes `json:"hpWorkingSetBytes" influx:"memory.hp_working_set_bytes" metric:"memory_working_set_bytes{wclass=HP}" help:"What HP pods use, with active cache, as the kubelet counts." family:"Memory in use, with active cache."`
	BEWorkingSet units.Bytes `json:"beWorkingSetBytes" influx:"memory.be_working_set_bytes" metric:"memory_working_set_bytes{wclass=BE}" help:"The same of BE pods."`
	HPCache      units.Bytes `json:"hpCacheBytes" influx:"memory.hp_cache_bytes" metric:"memory_cache_bytes{wclass=HP}" help:"HP pods' cache, active or not." family:"Reclaimable cache."`
	BECache      units.Bytes `json:"beCacheBytes" influx:"memory.be_cache_bytes" metric:"memory_cache_bytes{wclass=BE}" help:"BE pods' cache, active or not."`

	// Reclaimable is what all other work leaves for BE pods to hold.
	Reclaimable units.Bytes `json:"reclaimableBytes"`
	// Heap is the same if all of the services' cache gave way.
	Heap units.Bytes `json:"-"`
	// Shortfall is what BE pods would have to give up to restore the minimum headroom.
	// Tight is set from a little above that.
	Shortfall units.Bytes `json:"shortfallBytes"`
	Tight     bool        `json:"-"`
}

// String gives the figures that explain a step.
func (u Use) String() string {
	text := fmt.Sprintf("headroom was %v, against a minimum of %v", u.Headroom, u.Target)
	if u.Headroom >= u.Target && u.Spare < u.Target {
		text += fmt.Sprintf(", but only %v of it was not cache that services were using", u.Spare)
	}
	return text
}

// Victim is a BE pod, with the memory that its end would free.
type Victim struct {
	Namespace string      `json:"namespace"`
	Name      string      `json:"name"`
	UID       types.UID   `json:"uid"`
	Held      units.Bytes `json:"heldBytes"`
	// Asked is the greater of its requests for memory and for batch memory.
	Asked units.Bytes `json:"askedBytes"`
}

// Kill is a BE pod's death for memory.
type Kill struct {
	Victim
	Time time.Time `json:"time"`
	// Why is a clause that gives the node's headroom.
	Why string `json:"why"`
}
