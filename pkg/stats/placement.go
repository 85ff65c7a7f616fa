package stats

import (
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

// Offer is the state of a batch resource that is switched on, in that resource's unit.
type Offer[T ~int64] struct {
	// Requested is what the node's pods ask for.
	Requested T `json:"requested"`
	// Reserved is what services request whose use is not known yet, or the pod slots that are kept for them.
	// The offer is that much less.
	Reserved T `json:"reserved"`
	// Withdrawn is set while the Node lacks the resource. That is so while all offers are [Withheld], and
	// from when this one is less than Requested until it is clearly more.
	Withdrawn bool `json:"withdrawn,omitempty"`
	// Excess is what BE pods hold, or are expected to, beyond what they ask for. The offer is that much less too.
	Excess T `json:"excess,omitempty"`
	// Why is a clause that explains an offer which is 0, withdrawn, or less than there is room for.
	Why string `json:"why,omitempty"`
}

// Withheld says why a node offers nothing.
type Withheld struct {
	Reason WithheldReason `json:"reason"`
	// Why is a clause that gives the reason, such as "the node is cordoned".
	Why string `json:"why"`
}

// WithheldReason names such a reason for a program.
type WithheldReason string

// The reasons.
const (
	WithheldCordoned      WithheldReason = "Cordoned"
	WithheldVacant        WithheldReason = "Vacant"
	WithheldStopped       WithheldReason = "Stopped"
	WithheldShortOfMemory WithheldReason = "ShortOfMemory"
	WithheldKubeletEvicts WithheldReason = "KubeletEvicts"
	WithheldPodLost       WithheldReason = "PodLost"
	WithheldResting       WithheldReason = "Resting"
	WithheldNoSlots       WithheldReason = "NoSlots"
	WithheldAgentUnseen   WithheldReason = "AgentUnseen"
	WithheldUncordoned    WithheldReason = "Uncordoned"
	WithheldMeasuring     WithheldReason = "Measuring"
)

// Capacity is what a node has, and what is left of it for BE work. It is measured in every mode.
type Capacity struct {
	CPU            units.Millicores `json:"allocatableMillicores" influx:"capacity.allocatable_millicores" metric:"capacity_cores{part=allocatable}" help:"The Node's allocatable CPU." family:"The node's CPU. Its use leaves BE pods out."`
	RequestedCPU   units.Millicores `json:"requestedMillicores" influx:"capacity.requested_millicores" metric:"capacity_cores{part=requested}" help:"What its pods request, without batch CPU."`
	UsedCPU        units.Millicores `json:"usedMillicores" influx:"capacity.used_millicores" metric:"capacity_cores{part=used}" help:"The mean use of all but BE pods, over ten minutes."`
	ReclaimableCPU units.Millicores `json:"reclaimableMillicores" influx:"capacity.reclaimable_millicores" metric:"capacity_cores{part=reclaimable}" help:"What that use usually left below the target."`

	Memory            units.Bytes `json:"allocatableBytes" influx:"capacity.allocatable_bytes" metric:"capacity_bytes{part=allocatable}" help:"The Node's allocatable memory." family:"The node's memory. Its use is HP pods'."`
	RequestedMemory   units.Bytes `json:"requestedBytes" influx:"capacity.requested_bytes" metric:"capacity_bytes{part=requested}" help:"What its pods request, without batch memory."`
	UsedMemory        units.Bytes `json:"usedBytes" influx:"capacity.used_bytes" metric:"capacity_bytes{part=used}" if:"MemoryMeasured" help:"HP pods' mean working set, over ten minutes."`
	ReclaimableMemory units.Bytes `json:"reclaimableBytes" influx:"capacity.reclaimable_bytes" metric:"capacity_bytes{part=reclaimable}" if:"MemoryMeasured" help:"What BE pods could hold, for 95% of the time."`
	// MemoryMeasured is false while memory is not protected.
	MemoryMeasured bool `json:"memoryMeasured"`
}

// Eviction is one that the agent has asked for, and got.
type Eviction struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	Time      time.Time `json:"time"`
	// Why is a clause that gives the cause.
	Why string `json:"why"`
}
