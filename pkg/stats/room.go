package stats

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gleaner.dev/gleaner/pkg/units"
)

// Room is what a part leaves for BE work. The node's label, its offers and its evictions follow from it.
// The zero value objects to nothing, and offers nothing.
type Room struct {
	// Stopped says why all BE work is stopped whatever the load, if it is.
	Stopped string
	// Short is set while the part takes its resource from BE pods by force. The node then closes at once.
	Short *Withheld
	// Tight keeps a closed node from opening.
	Tight bool
	// Shrinking is set while BE work is being cut for a service.
	Shrinking bool
	// Left is what one more BE pod would find, as a share of what BE work may use. It is known if Measured is set.
	Left     units.Percent
	Measured bool

	// BatchCPU and BatchMemory are what the node can offer of the two resources that the scheduler counts.
	BatchCPU    Supply[units.Millicores]
	BatchMemory Supply[units.Bytes]
	// Held is the batch memory that each BE pod really holds, and Running what each really gets of batch CPU.
	Held    map[types.UID]units.Bytes
	Running []PodUse
}

// Supply is one tick's account of a resource that the scheduler counts.
type Supply[T ~int64] struct {
	// Measured is set if Used and Reclaimable are known.
	Measured bool
	// Size is how much there is, and Used how much of it other work takes.
	Size, Used T
	// Reclaimable is what other work leaves, and Allowed the most that BE work may have just now.
	Reclaimable, Allowed T
}

// PodUse is what a BE pod gets of batch CPU.
type PodUse struct {
	Name    types.NamespacedName
	Use     units.Millicores
	Starved bool
}

// and returns the room that two parts leave together.
func (r Room) and(other Room) Room {
	r.Stopped = cmp.Or(r.Stopped, other.Stopped)
	r.Short = cmp.Or(r.Short, other.Short)
	r.Tight = r.Tight || other.Tight
	r.Shrinking = r.Shrinking || other.Shrinking
	if other.Measured && (!r.Measured || other.Left < r.Left) {
		r.Left, r.Measured = other.Left, true
	}
	if other.BatchCPU.Size > 0 || other.Running != nil {
		r.BatchCPU, r.Running = other.BatchCPU, other.Running
	}
	if other.BatchMemory.Size > 0 || other.Held != nil {
		r.BatchMemory, r.Held = other.BatchMemory, other.Held
	}
	return r
}

// Shortfall is a part's request to evict pods until they have freed an amount, in the part's own unit.
type Shortfall struct {
	Missing int64
	// Victims holds the pods that may go, the first to go first.
	Victims []Victim
	// Reason names the condition that an evicted pod gets, as in [Disruption].
	Reason string
	// Fix tells a victim's owner how to go later next time.
	Fix string
}

// Victim is a pod that may be evicted for a [Shortfall].
type Victim struct {
	UID   types.UID
	Frees int64
	// Why is a clause that gives the cause of its eviction.
	Why string
	// Killed is set if the pod was killed before, and its death has been told and counted.
	Killed bool
}

// Disruption is a part's word that it has just killed a pod's processes.
// The pod gets a condition whose type is the reason, after "gleaner.dev/".
type Disruption struct {
	Condition
	Time time.Time
}
