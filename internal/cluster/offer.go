package cluster

import (
	"slices"
	"time"

	"gleaner.dev/gleaner/pkg/podtracker"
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

// offer is how much batch CPU the node has. The zero value has none yet.
type offer struct {
	made   bool
	amount units.Millicores
	// due is when the amount is next looked at.
	due     time.Time
	samples []sample
}

type sample struct {
	at          time.Time
	reclaimable units.Millicores
}

// inherit carries on from an earlier agent's amount, until there is a minute of samples.
func inherit(amount units.Millicores, now time.Time) offer {
	return offer{made: true, amount: amount, due: now.Add(offerEvery)}
}

// next takes a sample, and renews the amount when that is due. requested is what the node's pods ask for.
func (o offer) next(t tick, requested units.Millicores) offer {
	if o.due.IsZero() {
		o.due = t.Time.Add(firstOfferAfter)
	}
	for len(o.samples) > 0 && t.Time.Sub(o.samples[0].at) >= offerWindow {
		o.samples = o.samples[1:]
	}
	if t.Room.Measured {
		o.samples = append(o.samples, sample{t.Time, t.Room.Reclaimable})
	}
	if !t.Time.Before(o.due) {
		want := requested
		if !t.stopped() {
			want = max(min(o.dependable(), t.Room.Allowed), requested)
		}
		o.due = t.Time.Add(offerEvery)
		if !o.made || want == requested || max(want-o.amount, o.amount-want) > offerBand.Of(t.Pool) {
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
func (o offer) dependable() units.Millicores {
	if len(o.samples) == 0 {
		return 0
	}
	rooms := make([]units.Millicores, len(o.samples))
	for i, s := range o.samples {
		rooms[i] = s.reclaimable
	}
	slices.Sort(rooms)
	return rooms[len(rooms)*(100-offerPercentile)/100]
}

func requestedBy(pods []podtracker.Pod) (sum units.Millicores) {
	for _, pod := range pods {
		sum += pod.BatchCPU
	}
	return sum
}
