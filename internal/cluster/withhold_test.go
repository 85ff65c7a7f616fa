package cluster

import (
	"slices"
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/resource/memory/memstats"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

func TestWhyANodeOffersNothing(t *testing.T) {
	for reason, cause := range map[stats.WithheldReason]func(*market){
		stats.WithheldCordoned:      func(m *market) { m.node.Spec.Unschedulable = true },
		stats.WithheldStopped:       func(m *market) { m.slack(-1, stats.Disabled) },
		stats.WithheldShortOfMemory: func(m *market) { m.mem.Action = memstats.Close },
		stats.WithheldNoSlots:       func(m *market) { m.addMany("web", 8, service) },
		stats.WithheldAgentUnseen:   func(m *market) { m.settings.NeedsPresence = true },
	} {
		t.Run(string(reason), func(t *testing.T) {
			m := newMarket(t, 10)
			m.run(time.Second)
			m.expect(stats.WithheldMeasuring)
			m.run(firstOfferAfter)
			m.expect("")
			cause(m)
			m.run(time.Second)
			m.expect(reason)
		})
	}
}

func TestServicesGetTheFirstTurnAfterAnUncordon(t *testing.T) {
	m := newMarket(t, 110)
	m.node.Spec.Unschedulable = true
	m.run(time.Hour)
	m.node.Spec.Unschedulable = false
	m.run(servicesFirst - time.Second)
	m.expect(stats.WithheldUncordoned)
	m.run(time.Second)
	m.expect("")
}

func TestTheOffersFollowTheKubeletsViewOfTheAgentWithoutATick(t *testing.T) {
	m := newMarket(t, 110)
	m.settings.NeedsPresence = true
	m.set(AgentResource, 1)
	m.run(time.Minute)
	m.add("nearly all", 0, placed(59*units.GiB))
	m.run(time.Minute)
	before := m.listed(podtracker.BatchMemory)

	m.set(AgentResource, 0)
	m.write()
	m.expect(stats.WithheldAgentUnseen)
	m.run(time.Minute)
	m.set(AgentResource, 1)
	m.write()
	m.expect("")
	if got := m.listed(podtracker.BatchMemory); got != before {
		t.Errorf("the offer came back as %d, not %d", got, before)
	}
	if marks := Marks(&m.node); len(marks) != 4 || !slices.Contains(marks, string(AgentResource)) {
		t.Errorf("the marks are %q", marks)
	}
}
