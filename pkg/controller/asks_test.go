package controller_test

import (
	"slices"
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/inventory"
	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/pkg/stats"
)

// asker makes one ask of every pod at each tick, and notes each that it is told of.
type asker struct {
	listener
	node       resource.Node
	asks, told []stats.Ask
}

func (a *asker) open(_ resource.Host, node resource.Node) (resource.Part, error) {
	a.node = node
	return a, nil
}

func (a *asker) Tick(tick resource.Tick) stats.Report {
	return stats.Report{Asks: stats.Asks{a.node.Pods.All()[0].ID: a.asks[tick.Cycle-1]}}
}

func (a *asker) Sync(pods []*inventory.Pod, _ time.Time) { a.told = append(a.told, pods[0].Asked) }

func (*asker) Audit(time.Time)                   {}
func (*asker) Release(time.Time) ([]error, bool) { return nil, false }

func TestEachChangeOfAnAskReachesThePartsAndNoneOutlastsTheLoop(t *testing.T) {
	first := &asker{asks: []stats.Ask{{Cache: 9}, {Cache: 9}, {Cache: 9, CPU: 20}}}
	second := &asker{asks: []stats.Ask{{}, {}, {Cache: 7, CPU: 30}}}
	if _, err := runFor(t, 3, resource.Descriptor{Open: first.open}, resource.Descriptor{Open: second.open}); err != nil {
		t.Fatal(err)
	}
	if want := []stats.Ask{{Cache: 9}, {Cache: 7, CPU: 20}, {}}; !slices.Equal(first.told[:3], want) {
		t.Errorf("it was told of %v", first.told)
	}
}
