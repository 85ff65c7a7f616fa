package cluster

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
)

// evictions is a story in which each eviction is granted.
type evictions struct {
	*story
	t        *testing.T
	settings Eviction
	evictor  evictor
	reasons  []string
	// lingers keeps evicted pods on the node, and starves gives all pods relief every other 10 s.
	lingers, starves bool
}

func newEvictions(t *testing.T) *evictions {
	e := &evictions{story: newStory(), t: t, settings: DefaultSettings().Eviction}
	e.settings.Namespaces = []string{"batch"}
	return e
}

func (e *evictions) expect(span time.Duration, want ...string) {
	e.t.Helper()
	var got []string
	e.play(span, func(now tick) {
		for i := range now.Pods {
			now.Pods[i].Starved = e.starves && now.Pods[i].Use > 0 && now.Time.Second()/10%2 == 0
		}
		e.evictor = e.evictor.next(e.settings, now, e.pods)
		for _, v := range e.evictor.pick(e.settings, now, e.pods) {
			e.evictor.evicted(e.settings, now, v)
			e.reasons = append(e.reasons, v.Why)
			if got = append(got, v.Pod.Name); !e.lingers {
				e.remove(v.Pod.Name)
			}
		}
	})
	if !slices.Equal(got, want) {
		e.t.Fatalf("evicted %v, not %v", got, want)
	}
}

func priority(p int32) func(*podtracker.Pod) { return func(pod *podtracker.Pod) { pod.Priority = p } }

func TestPodsGoByPriorityThenUseThenAge(t *testing.T) {
	e := newEvictions(t)
	e.add("important", 4000, priority(10))
	e.add("hog", 3000)
	e.add("old", 0)
	e.add("lowly", 0, priority(-10))
	e.expect(time.Second)
	e.add("young", 0)
	e.expect(5 * time.Minute)

	// The ladder cuts the hog to nothing, but its earlier use counts.
	e.record.Pods[1].Use = 0
	e.slack(-2, stats.Disabled)
	e.expect(59 * time.Second)
	e.expect(time.Second, "lowly")
	for i, next := range []string{"hog", "young", "old", "important"} {
		e.slack(-1.7+0.3*stats.Slack(i), stats.Disabled)
		e.expect(119 * time.Second)
		e.expect(time.Second, next)
	}
}

func TestSomePodsAreNeverEvicted(t *testing.T) {
	e := newEvictions(t)
	for name, edit := range map[string]func(*podtracker.Pod){
		"HP":          func(p *podtracker.Pod) { p.Class = podtracker.HP },
		"static":      func(p *podtracker.Pod) { p.Owner.Kind = "Node" },
		"daemon":      func(p *podtracker.Pod) { p.Owner.Kind = "DaemonSet" },
		"critical":    priority(2_000_000_000),
		"elsewhere":   func(p *podtracker.Pod) { p.Namespace = "other" },
		"terminating": func(p *podtracker.Pod) { p.Terminating = true },
		"watched":     func(p *podtracker.Pod) { p.Watched = true },
		"not running": func(p *podtracker.Pod) { p.Containers = nil },
	} {
		e.add(name, 1000, edit)
	}
	e.add("plain", 1, priority(1_000_000_000))
	e.slack(-1, stats.Disabled)
	e.starves = true
	e.expect(time.Hour, "plain")
}

func TestOnlyALastingViolationEvicts(t *testing.T) {
	e := newEvictions(t)
	e.add("hog", 1000)
	for _, between := range []stats.Band{stats.Growing, ""} {
		for range 20 {
			e.slack(-1, stats.Disabled)
			e.expect(50 * time.Second)
			e.slack(0, between)
			e.expect(20 * time.Second)
		}
	}
	e.slack(-1, stats.Disabled)
	e.record.Feedback.Source = stats.Pressure
	e.expect(time.Hour)

	// One good second does not start the wait afresh.
	e.slack(-1, stats.Disabled)
	e.expect(50 * time.Second)
	e.slack(0.1, stats.Shrinking)
	e.expect(time.Second)
	e.slack(-1, stats.Disabled)
	e.expect(15*time.Second, "hog")
}

func TestNoPodIsEvictedForATargetThatIsOutOfReach(t *testing.T) {
	e := newEvictions(t)
	e.add("hog", 1000)
	e.slack(-1, stats.Disabled)
	e.record.Feedback.NeverMet = true
	e.expect(time.Hour)
	e.record.Feedback.NeverMet = false
	e.expect(25 * time.Second)
	e.record.Feedback.NotTheCause = true
	e.expect(time.Hour)
}

func TestAnEvictionGivesTheRealTime(t *testing.T) {
	e := newEvictions(t)
	e.add("first", 2000)
	e.add("second", 1000)
	e.expect(time.Hour)
	e.slack(-1, stats.Disabled)
	e.expect(3*time.Minute, "first", "second")
	e.slack(0.5, stats.Growing)
	e.add("third", 2000)
	e.add("fourth", 1000)
	e.starves = true
	e.expect(13*time.Minute, "third", "fourth")
	want := []string{
		"shop/web has missed its SLO for 1m0s", "shop/web has missed its SLO for 3m0s",
		"it has been starved of CPU for 10m0s", "it has been starved of CPU for 12m0s",
	}
	if !slices.Equal(e.reasons, want) {
		t.Errorf("the reasons are %q", e.reasons)
	}
}

func TestTheNextPodWaitsUntilTheLastHasGone(t *testing.T) {
	e := newEvictions(t)
	e.add("slow", 2000)
	e.add("next", 1000)
	e.slack(-1, stats.Disabled)
	e.lingers = true
	e.settings.Cooldown = time.Second
	e.expect(time.Minute+leaveWithin/2, "slow")
	e.remove("slow")
	e.expect(time.Second, "next")
}

func TestAPodThatIsStuckInTerminatingBlocksNoEvictionForCPU(t *testing.T) {
	e := newEvictions(t)
	e.add("stuck", 2000)
	e.add("next", 1000)
	e.slack(-1, stats.Disabled)
	e.lingers = true
	e.expect(time.Minute, "stuck")
	e.pods[0].Terminating = true
	e.expect(e.settings.Cooldown, "next")
}

func TestEvictionsThatDoNotHelpStop(t *testing.T) {
	e := newEvictions(t)
	for i := range 9 {
		e.add(fmt.Sprint(i), 1000, priority(int32(i)))
	}
	e.slack(-1, stats.Disabled)
	e.expect(time.Hour, "0", "1", "2")
	e.slack(0, "")
	e.expect(time.Hour)
	e.slack(-1, stats.Disabled)
	e.expect(time.Hour)

	e.slack(0.5, stats.Growing)
	e.expect(time.Minute)
	e.slack(-1, stats.Disabled)
	e.expect(time.Hour, "3", "4", "5")
}

func TestLongStarvationEvicts(t *testing.T) {
	e := newEvictions(t)
	e.add("asleep", 0, priority(-10))
	e.add("hungry", 5)
	for range 3 {
		e.starves = false
		e.expect(time.Minute)
		e.starves = true
		e.expect(9 * time.Minute)
	}
	e.expect(70*time.Second, "hungry")

	// The scheduler sends each successor back here.
	for _, successor := range []string{"first", "second", "third"} {
		e.add(successor, 5)
		e.expect(11*time.Minute, successor)
	}
	e.add("last", 5)
	e.expect(5 * time.Hour)
	e.starves = false
	e.expect(11 * time.Minute)
	e.starves = true
	e.expect(11*time.Minute, "last")
}
