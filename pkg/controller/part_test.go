package controller_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/stats"
)

var errLedger = errors.New("its ledger cannot be read")

// runFor runs a loop for some ticks, and then releases the node.
func runFor(t *testing.T, ticks int, parts ...resource.Descriptor) (records []*stats.Record, releaseErr error) {
	dir, tree := emptyNode(t)
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		c, err := controller.Open(ctx, controller.Config{
			StateDir: dir, Cgroups: tree, Poll: true, Pods: oneJob{}, Parts: parts, Settings: controller.DefaultSettings,
			Report: func(record *stats.Record) {
				records = append(records, record)
				if len(records) == ticks {
					stop()
				}
			},
		})
		if err != nil {
			t.Fatal(err)
		}
		defer c.Close()
		c.Run(ctx)
		_, releaseErr = c.Release(t.Context())
	})
	return records, releaseErr
}

// failing is a part whose first attempts to open fail.
func failing(times int) resource.Descriptor {
	return resource.Descriptor{Name: "tape", Open: func(host resource.Host, node resource.Node) (resource.Part, error) {
		times--
		if times >= 0 {
			return nil, errLedger
		}
		return openCPU(host, node)
	}}
}

func TestAPartThatCannotStartStopsNoOther(t *testing.T) {
	records, err := runFor(t, 3, failing(100), resource.Descriptor{Name: "cpu", Open: openCPU})
	failed, other := records[2].Parts[0], records[2].Parts[1]
	if failed.Part != "tape" || failed.State != stats.Failed || failed.Healthy || len(failed.Conditions) != 1 {
		t.Fatalf("the part that failed reports %+v", failed)
	}
	if c := failed.Conditions[0]; c.Severity != stats.Failure || !strings.Contains(c.Message, errLedger.Error()) {
		t.Errorf("its condition is %+v", c)
	}
	if other.State != stats.Protecting || !other.Healthy || records[2].Budget == 0 {
		t.Errorf("the other part reports %+v, and a budget of %v", other, records[2].Budget)
	}
	if !errors.Is(err, errLedger) {
		t.Errorf("a release that knows nothing of one part returned %v", err)
	}
}

func TestAPartThatFailedIsTriedAgainEachMinute(t *testing.T) {
	records, err := runFor(t, 125, failing(2))
	for tick, want := range map[int]stats.State{65: stats.Failed, 115: stats.Failed, 124: stats.Protecting} {
		if got := records[tick].Parts[0].State; got != want {
			t.Errorf("after %d s the part's state is %s, not %s", tick, got, want)
		}
	}
	if err != nil {
		t.Error(err)
	}
}

// charger is a part that charges a namespace at every tick.
type charger struct {
	listener
	accounts *stats.Accounts
}

func (c *charger) Tick(resource.Tick) stats.Report {
	c.accounts.Add(stats.NamespaceUse{Namespace: "batch", Kills: 1})
	return stats.Report{}
}

func (*charger) Release(time.Time) ([]error, bool) { return nil, false }

func TestAccountsAreClosedAfterAllPartsAndWithoutCPU(t *testing.T) {
	charging := resource.Descriptor{Open: func(_ resource.Host, node resource.Node) (resource.Part, error) {
		return &charger{accounts: node.Accounts}, nil
	}}
	cpu := resource.Descriptor{Name: "cpu", Open: openCPU}
	for name, parts := range map[string][]resource.Descriptor{
		"CPU first": {cpu, charging}, "CPU last": {charging, cpu}, "no CPU": {charging},
	} {
		records, _ := runFor(t, 11, parts...)
		first, tenMore := records[0].Namespaces, records[10].Namespaces
		if len(first) != 1 || first[0].Kills != 1 || len(tenMore) != 1 || tenMore[0].Kills != 10 {
			t.Errorf("%s: the accounts are %+v, and then %+v", name, first, tenMore)
		}
	}
}
