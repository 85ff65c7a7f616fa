package cluster

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/resource/memory/memstats"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// fullMarket has six pods, which fill its memory.
func fullMarket(t *testing.T) *market {
	m := newMarket(t, 110)
	if got := m.serve(15*time.Minute, 10*units.GiB); got != 6 {
		t.Fatalf("%d pods were placed", got)
	}
	return m
}

func TestAPodThatWasTakenOffIsNotReplaced(t *testing.T) {
	for how, take := range map[string]func(*market){
		"a kill":      func(m *market) { m.plan.Killed("uid-job0"); m.write() },
		"an eviction": func(m *market) { m.plan.Evicted(Eviction{}, Verdict{Pod: m.pods[0]}); m.write() },
		"a preemption": func(m *market) {
			m.pods[0].Disrupted, m.pods[0].Terminating = true, true
			m.run(time.Second)
		},
		"the kubelet": func(m *market) {
			m.node.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeDiskPressure}}
			m.remove("job0")
			m.run(5 * time.Minute)
			m.expect(stats.WithheldKubeletEvicts)
			m.node.Spec.Taints = nil
		},
	} {
		t.Run(how, func(t *testing.T) {
			m := fullMarket(t)
			take(m)
			m.remove("job0")
			if m.fits(10*units.GiB) || m.serve(ceilingLasts[0]-time.Second, 10*units.GiB) > 0 {
				t.Fatal("the pod was replaced")
			}
			if why := m.plan.offers.memory.state.Why; !strings.Contains(why, "a pod was taken off the node") {
				t.Errorf("the status says %q", why)
			}
			m.remove("job1")
			if got := m.serve(5*time.Second, 10*units.GiB); got != 2 {
				t.Errorf("afterwards %d pods came", got)
			}
		})
	}
}

func TestAPodThatEndsByItselfIsReplacedBelowTheCeiling(t *testing.T) {
	m := fullMarket(t)
	m.plan.Killed("uid-job0")
	m.remove("job0")
	m.run(time.Second)
	m.remove("job1")
	if got := m.serve(time.Minute, 10*units.GiB); got != 1 {
		t.Errorf("%d pods came", got)
	}
}

// Each cause is there whenever the node has more than three pods, and passes with the fourth.
func TestNoCauseEvictsWithoutEnd(t *testing.T) {
	for cause, show := range map[string]func(m *market, tooMany bool){
		"an SLO": func(m *market, tooMany bool) {
			m.slack(0.5, stats.Growing)
			if tooMany {
				m.slack(-0.2, stats.AtMinimum)
			}
		},
		"CPU room": func(m *market, tooMany bool) {
			m.load(20, 0)
			if tooMany {
				m.load(95, 0)
			}
		},
		"starvation": func(m *market, tooMany bool) {
			for i := range m.record.Pods {
				m.record.Pods[i].Starved = tooMany
			}
		},
		"memory": func(m *market, tooMany bool) {
			m.leave(60 * units.GiB)
			if tooMany {
				m.mem.Evict, m.mem.Use.Shortfall = true, units.MiB
				m.mem.Victims = []memstats.Victim{victim(m.pods[0].Name)}
			}
		},
	} {
		t.Run(cause, func(t *testing.T) { evictForADay(t, show) })
	}
}

func evictForADay(t *testing.T, show func(m *market, tooMany bool)) {
	const mostInADay = 36
	m := newMarket(t, 110)
	m.settings.Eviction = everything().Eviction
	evictions, troubled := 0, 0
	for range day {
		show(m, len(m.pods) > 3)
		m.serve(time.Second, 12*units.GiB)
		if len(m.pods) > 3 {
			troubled++
		}
		for _, v := range m.plan.Evictions(m.settings.Eviction, slices.Clone(m.pods)) {
			m.plan.Evicted(m.settings.Eviction, v)
			m.remove(v.Pod.Name)
			evictions++
		}
	}
	t.Logf("%d evictions in a day, and %d minutes of trouble", evictions, troubled/60)
	if troubled > day/5 {
		t.Error("the evicted pods were replaced")
	}
	if evictions == 0 || evictions > mostInADay || len(m.pods) < 3 {
		t.Errorf("that is none or too many, or leaves too few pods: %d", len(m.pods))
	}
}

func TestADrainSetsNoCeiling(t *testing.T) {
	m := fullMarket(t)
	m.node.Spec.Unschedulable = true
	m.add("drained", 0, placed(units.GiB), func(p *podtracker.Pod) { p.Disrupted = true })
	m.run(time.Second)
	m.pods = nil
	m.node.Spec.Unschedulable = false
	m.run(servicesFirst)
	m.expect("")
}

func TestTheOffersGoInTheSameStepAsAnEviction(t *testing.T) {
	s := newStage(t, Settings{BatchCPU: true, Eviction: everything().Eviction}, "", "11250")
	s.add("hog", 0, asking(500))
	s.expect(time.Minute)
	s.short(units.MiB, "hog")
	s.mem.Action = memstats.None
	s.expect(time.Second, "evict hog", "mark hog", "resource")
}
