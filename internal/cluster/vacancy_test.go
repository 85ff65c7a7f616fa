package cluster

import (
	"slices"
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

type edits = []func(*podtracker.Pod)

var permanent = map[string]string{NodePoolLabel: "fixed", PermanentLabel: "true"}

func ending(p *podtracker.Pod) { p.Terminating = true }

func ownedBy(kind string) func(*podtracker.Pod) {
	return func(p *podtracker.Pod) { p.Owner.Kind = kind }
}

func TestWhichNodesAreLeftForKarpenterToRemove(t *testing.T) {
	karpenters := map[string]string{NodePoolLabel: "default"}
	for name, c := range map[string]struct {
		labels map[string]string
		other  edits
		want   stats.WithheldReason
	}{
		"a DaemonSet's pod":           {karpenters, edits{service, ownedBy("DaemonSet")}, stats.WithheldVacant},
		"a static pod":                {karpenters, edits{service, ownedBy("Node")}, stats.WithheldVacant},
		"a service that is ending":    {karpenters, edits{service, ending}, stats.WithheldVacant},
		"a service":                   {karpenters, edits{service}, ""},
		"a BE pod that is not placed": {karpenters, nil, ""},
		"no autoscaler":               {nil, edits{service, ownedBy("DaemonSet")}, ""},
		"a permanent node":            {permanent, edits{ownedBy("DaemonSet")}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMarket(t, 110)
			m.node.Labels = c.labels
			m.add("job", 0, placed(units.GiB))
			m.add("other", 0, c.other...)
			m.run(2 * time.Minute)
			m.expect(c.want)
		})
	}
}

func TestAVacantNodeEvictsItsPlacedPodsWhereItMay(t *testing.T) {
	m := newMarket(t, 110)
	m.node.Labels = map[string]string{NodePoolLabel: "default"}
	m.settings.Eviction = Eviction{
		Namespaces:      []string{"batch"},
		Cooldown:        time.Minute,
		AfterStarvation: time.Hour,
		AfterViolation:  time.Hour,
	}
	m.addMany("job", 2, placed(units.GiB))
	m.add("elsewhere", 0, placed(units.GiB), func(p *podtracker.Pod) { p.Namespace = "other" })
	expectEvictions := func(want ...string) {
		t.Helper()
		var got []string
		for _, v := range m.plan.Evictions(m.settings.Eviction, m.pods) {
			got = append(got, v.Pod.Name)
			m.plan.Evicted(m.settings.Eviction, v)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("it evicts %q, not %q", got, want)
		}
	}

	m.run(vacateAfter)
	expectEvictions()
	m.add("web", 0, service)
	m.run(time.Hour)
	m.expect("")
	expectEvictions()

	m.remove("web")
	m.run(vacateAfter)
	m.expect(stats.WithheldVacant)
	expectEvictions()
	m.run(time.Second)
	expectEvictions("job0", "job1")
	m.run(time.Second)
	expectEvictions()
}
