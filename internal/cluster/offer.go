package cluster

import (
	"slices"
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

const (
	// The offer is what other work left free for all but a twentieth of the window.
	offerWindow                   = 10 * time.Minute
	offerPercentile               = 95
	offerEvery                    = time.Minute
	firstOfferAfter               = 10 * time.Second
	offerBand       units.Percent = 5
)

// quantity is a resource's own unit.
type quantity interface{ ~int64 }

// supply is what one tick says of a resource: what all other work leaves, and the most of that which BE work may have just now.
type supply[T quantity] struct {
	measured             bool
	reclaimable, allowed T
	// band is the least change that is worth a write.
	band T
}

// offer is how much of a batch resource the node has. The zero value has none yet.
type offer[T quantity] struct {
	made   bool
	amount T
	// due is when the amount is next looked at.
	due     time.Time
	samples []sample[T]
}

type sample[T quantity] struct {
	at          time.Time
	reclaimable T
}

// inherit carries on from an earlier agent's amount, until there is a minute of samples.
func inherit[T quantity](amount T, now time.Time) offer[T] {
	return offer[T]{made: true, amount: amount, due: now.Add(offerEvery)}
}

// next takes a sample, and renews the amount when that is due. requested is what the node's pods ask for.
func (o offer[T]) next(t tick, s supply[T], requested T) offer[T] {
	if o.due.IsZero() {
		o.due = t.Time.Add(firstOfferAfter)
	}
	for len(o.samples) > 0 && t.Time.Sub(o.samples[0].at) >= offerWindow {
		o.samples = o.samples[1:]
	}
	if s.measured {
		o.samples = append(o.samples, sample[T]{t.Time, s.reclaimable})
	}
	if !t.Time.Before(o.due) {
		want := requested
		if !t.stopped() {
			want = max(min(o.dependable(), s.allowed), requested)
		}
		o.due = t.Time.Add(offerEvery)
		if !o.made || want == requested || max(want-o.amount, o.amount-want) > s.band {
			o.made, o.amount = true, want
		}
	}
	// A pod can be bound just as the amount shrinks. This cannot wait: a kubelet that restarts
	// fails the pods that no longer fit.
	if o.made && o.amount < requested {
		o.amount, o.due = requested, t.Time.Add(offerEvery)
	}
	return o
}

// dependable is the room beside a high percentile of other work's use.
func (o offer[T]) dependable() T {
	if len(o.samples) == 0 {
		return 0
	}
	rooms := make([]T, len(o.samples))
	for i, s := range o.samples {
		rooms[i] = s.reclaimable
	}
	slices.Sort(rooms)
	return rooms[len(rooms)*(100-offerPercentile)/100]
}
