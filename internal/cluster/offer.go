package cluster

import (
	"slices"
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

const (
	offerWindow                   = 10 * time.Minute
	offerEvery                    = time.Minute
	firstOfferAfter               = 10 * time.Second
	offerBand       units.Percent = 5
	// With offerMargin, a node of TestAFleetsDay writes less often than if its memory offer could stand too high.
	offerMargin units.Percent = 1
	// These are shares of the time, for which other work left some room free.
	usually, nearlyAlways units.Percent = 50, 95
)

// quantity is a resource's own unit.
type quantity interface{ ~int64 }

// supply is what one tick says of a resource.
type supply[T quantity] struct {
	measured bool
	// Other work uses one amount and leaves another, of which BE work may have the third just now.
	used, reclaimable, allowed T
	// pressed is set if BE work is being stopped or killed, when an offer above allowed cannot wait for its turn.
	pressed bool
	// band is the least change that is worth a write.
	band T
	// margin is set for a resource that cannot be overbooked. Its offer never stands above what there is.
	// When it moves, it goes that much lower, so that the next small change needs no write.
	margin T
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

// leftFor returns what other work left free for a share of the time.
func (w window[T]) leftFor(share units.Percent) T {
	if len(w) == 0 {
		return 0
	}
	rooms := make([]T, len(w))
	for i, s := range w {
		rooms[i] = s.reclaimable
	}
	slices.Sort(rooms)
	return rooms[int(float64(len(rooms)-1)*float64(100-share)/100)]
}

// cpuRoom is the usual room, or that of the last minute if it is less.
// A burst only slows BE pods for as long as it lasts, so the offer need not allow for it.
// At the 95th percentile, Jobs with a limit left a quarter of a small node idle.
func cpuRoom(w window[units.Millicores]) units.Millicores {
	isRecent := func(s sample[units.Millicores]) bool { return w[len(w)-1].at.Sub(s.at) < offerEvery }
	recent := w[max(slices.IndexFunc(w, isRecent), 0):]
	return min(w.leftFor(usually), recent.leftFor(usually))
}

// memoryRoom does allow for peaks, since each costs a BE pod its life.
func memoryRoom(w window[units.Bytes]) units.Bytes { return w.leftFor(nearlyAlways) }

func (w window[T]) meanUse() (sum T) {
	for _, s := range w {
		sum += s.used
	}
	return sum / T(max(len(w), 1))
}

// offer is how much of a batch resource the node has. The zero value has none yet.
type offer[T quantity] struct {
	made bool
	// amount follows the room, less what is reserved for new services, and what BE pods hold beyond their asks.
	amount, room, reserved T
	// due is when the room is next looked at.
	due time.Time
	// resting is set from when BE work was stopped or killed, until the room is next looked at.
	resting bool
}

// inherit carries on from an earlier agent's amount, until there is a minute of samples.
func inherit[T quantity](amount, reserved, excess T, now time.Time) offer[T] {
	room := amount + reserved + excess
	return offer[T]{made: true, amount: amount, room: room, reserved: reserved, due: now.Add(offerEvery)}
}

// next takes in a tick.
// It looks at the room when that is due, and when a service's use is to count in place of its request.
func (o offer[T]) next(now time.Time, s supply[T], room func() T, reserved, excess T) offer[T] {
	first := !o.made
	switch {
	case o.due.IsZero():
		o.due = now.Add(firstOfferAfter)
	case s.pressed && o.made:
		o.room = min(o.room, s.allowed)
		o.due = now.Add(offerEvery)
		o.resting = true
	case !s.measured && now.Sub(o.due) < offerEvery:
		// One reading that fails, as an agent's first can, must not cost a minute's offer.
	case !now.Before(o.due), o.made && reserved < o.reserved && !o.resting:
		o.made = true
		o.room = min(room(), s.allowed)
		o.due = now.Add(offerEvery)
		o.resting = s.pressed
	case s.margin > 0:
		o.room = min(o.room, s.allowed)
	}
	o.reserved = reserved
	want := max(o.room-reserved-excess, 0)
	overbooked := s.margin > 0 && o.amount > want
	moved := max(want-s.margin-o.amount, o.amount-want) > s.band
	switch {
	case first:
		o.amount = want
	case overbooked || moved || want == 0:
		o.amount = max(want-s.margin, 0)
	}
	return o
}
