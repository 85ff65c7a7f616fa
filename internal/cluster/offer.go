package cluster

import (
	"slices"
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

const (
	// The room is what other work left free for all but a twentieth of the window.
	offerWindow                   = 10 * time.Minute
	offerPercentile               = 95
	offerEvery                    = time.Minute
	firstOfferAfter               = 10 * time.Second
	offerBand       units.Percent = 5
)

// quantity is a resource's own unit.
type quantity interface{ ~int64 }

// supply is what one tick says of a resource: what all other work uses and leaves, and the most of that which BE work may have just now.
type supply[T quantity] struct {
	measured                   bool
	used, reclaimable, allowed T
	// pressed is set if BE work is being stopped or killed, when an offer above allowed cannot wait for its turn.
	pressed bool
	// band is the least change that is worth a write.
	band T
}

// window holds the supplies of the last offerWindow.
type window[T quantity] []sample[T]

type sample[T quantity] struct {
	at                time.Time
	used, reclaimable T
}

func (w window[T]) add(now time.Time, s supply[T]) window[T] {
	for len(w) > 0 && now.Sub(w[0].at) >= offerWindow {
		w = w[1:]
	}
	if s.measured {
		w = append(w, sample[T]{now, s.used, s.reclaimable})
	}
	return w
}

// dependable is the room beside a high percentile of other work's use.
func (w window[T]) dependable() T {
	if len(w) == 0 {
		return 0
	}
	rooms := make([]T, len(w))
	for i, s := range w {
		rooms[i] = s.reclaimable
	}
	slices.Sort(rooms)
	return rooms[len(rooms)*(100-offerPercentile)/100]
}

func (w window[T]) meanUse() (sum T) {
	for _, s := range w {
		sum += s.used
	}
	return sum / T(max(len(w), 1))
}

// offer is how much of a batch resource the node has. The zero value has none yet.
type offer[T quantity] struct {
	made bool
	// amount follows the room, less what is reserved for new services.
	amount, room T
	// due is when the room is next looked at.
	due time.Time
}

// inherit carries on from an earlier agent's amount, until there is a minute of samples.
func inherit[T quantity](amount, reserved T, now time.Time) offer[T] {
	return offer[T]{made: true, amount: amount, room: amount + reserved, due: now.Add(offerEvery)}
}

// next takes in a tick, whose supply the window has already.
func (o offer[T]) next(now time.Time, s supply[T], w window[T], reserved T) offer[T] {
	first := !o.made
	switch {
	case o.due.IsZero():
		o.due = now.Add(firstOfferAfter)
	case s.pressed && o.made:
		o.room, o.due = min(o.room, s.allowed), now.Add(offerEvery)
	case !now.Before(o.due):
		o.made, o.room, o.due = true, min(w.dependable(), s.allowed), now.Add(offerEvery)
	}
	if want := max(o.room-reserved, 0); first || want == 0 || max(want-o.amount, o.amount-want) > s.band {
		o.amount = want
	}
	return o
}
