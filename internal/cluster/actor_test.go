package cluster

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
)

// soon covers the jitter.
const soon = jitter + 2*time.Second

var (
	forbidden   = metav1.Status{Code: 403, Reason: metav1.StatusReasonForbidden}
	unavailable = metav1.Status{Code: 503, Reason: metav1.StatusReasonServiceUnavailable}

	budgetRefusal = metav1.Status{
		Code: 429, Reason: metav1.StatusReasonTooManyRequests,
		Details: &metav1.StatusDetails{Causes: []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause}}},
	}
)

func everything() Settings {
	s := DefaultSettings()
	s.BatchCPU, s.Eviction.Namespaces = true, []string{"batch"}
	return s
}

func TestANodeAtRestWritesNothing(t *testing.T) {
	s := newStage(t, everything(), "", "")
	s.publish(func() {})
	s.expect(0)
	s.expect(10*time.Second+soon, "label true", "resource 11250")
	s.expect(time.Hour)
	if got := s.actor.State(); !got.Open || got.BatchCPU != 11250 || got.Writes != 2 || got.Errors != 0 {
		t.Errorf("the state is %+v", got)
	}
}

func TestASuccessorCarriesOn(t *testing.T) {
	s := newStage(t, everything(), "false", "11100")
	s.load(20, 75)
	s.expect(time.Hour)
}

func TestTheBrakeHasNoJitter(t *testing.T) {
	s := newStage(t, Settings{NodeLabel: true}, "true", "")
	s.slack(-1, stats.Disabled)
	s.expect(time.Second, "label false")
}

func TestWhatIsSwitchedOffIsTakenAwayOnce(t *testing.T) {
	for name, off := range map[string]func(*stage){
		"observe mode": func(s *stage) { s.record.Mode = "observe" },
		"a new config": func(s *stage) { s.actor.Configure(Settings{}) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t, everything(), "true", "11250")
			s.add("hog", 1000)
			s.expect(time.Minute)
			off(s)
			s.slack(-1, stats.Disabled)
			s.record.Pods[0].Starved = true
			s.expect(time.Hour, "label", "resource")
			s.publish(func() { s.setLabel("true") })
			s.expect(time.Hour)
		})
	}
}

func TestAZeroedResourceIsPutBackWithoutATick(t *testing.T) {
	s := newStage(t, everything(), "true", "11250")
	s.expect(time.Second)
	s.publish(func() { s.setResource("0") })
	s.expect(0, "resource 11250")

	// An agent that starts after the zeroing knows only what the pods request.
	s = newStage(t, everything(), "true", "0")
	s.add("job", 0, func(p *podtracker.Pod) { p.BatchCPU = 600 })
	s.expect(time.Second, "resource")
	s.expect(time.Minute+soon, "resource 11250")
}

func TestWritesBackOff(t *testing.T) {
	for name, c := range map[string]struct {
		answer metav1.Status
		says   string
		most   int
		denied []string
	}{
		"no permission": {forbidden, "no permission to label the node", 20, []string{labelling}},
		"server away":   {unavailable, "cannot label the node", 72, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t, everything(), "", "11250")
			s.refuse = map[string]metav1.Status{"label": c.answer}
			tries := len(s.run(time.Hour))
			if state := s.actor.State(); tries < 10 || tries > c.most || state.Errors != int64(tries) ||
				!slices.Equal(state.Denied, c.denied) {
				t.Errorf("after %d tries the state is %+v", tries, state)
			}
			s.said(c.says, 1)
			s.refuse = nil
			s.expect(time.Hour, "label true")
			s.said("can label the node again", 1)
			if denied := s.actor.State().Denied; len(denied) > 0 {
				t.Errorf("still denied: %v", denied)
			}
		})
	}
}

func TestAFightOverTheLabelSlowsDown(t *testing.T) {
	s := newStage(t, DefaultSettings(), "true", "")
	writes := 0
	for range 600 {
		writes += len(s.run(time.Second))
		s.publish(func() { s.setLabel("mine") })
	}
	if writes < 10 || writes > 20 {
		t.Errorf("%d writes in ten minutes", writes)
	}
}

func TestARefusedPodIsPassedOver(t *testing.T) {
	settings := everything()
	settings.BatchCPU = false
	s := newStage(t, settings, "false", "")
	s.add("guarded", 3000)
	s.add("forbidden", 2000)
	s.add("hog", 1000)
	s.refuse = map[string]metav1.Status{"evict forbidden": forbidden, "evict guarded": budgetRefusal}
	s.slack(-1, stats.Disabled)
	s.expect(90*time.Second, "evict guarded", "event EvictionBlocked uid-guarded", "evict forbidden",
		"evict hog", "event Evicted uid-hog", "event EvictedBEPod uid-node")
	s.remove("hog")
	s.expect(2*time.Minute, "evict guarded", "evict forbidden")
	s.said("a disruption budget keeps", 1)
	if got := s.actor.State(); got.Evictions != 1 || got.Errors != 2 ||
		!slices.Equal(got.Denied, []string{"evict pods in batch"}) {
		t.Errorf("the state is %+v", got)
	}
}

var configRefused = []stats.Condition{{Reason: "ConfigRefused", Message: "bad", Event: &stats.EventRule{}}}

func TestAConditionIsToldOnce(t *testing.T) {
	s := newStage(t, DefaultSettings(), "true", "")
	s.add("job", 0)
	s.record.Pods[0].NotEnforced = "for a moment"
	s.expect(2 * time.Second)
	s.record.Pods[0].NotEnforced = ""
	s.expect(time.Minute)

	all := []string{
		"event NotEnforced uid-job", "event Starved uid-job", "event BENotTheCause uid-node", "event ConfigRefused uid-node",
	}
	set := func(on bool, text string) {
		s.record.Pods[0].NotEnforced = text
		s.record.Pods[0].Starved = on
		s.record.Feedback.NotTheCause = on
		s.record.Conditions = nil
		if on {
			s.record.Conditions = configRefused
		}
	}
	set(true, "bad")
	s.expect(time.Hour, all...)
	for away, want := range map[time.Duration][]string{time.Minute: nil, time.Hour: all} {
		set(false, "")
		s.expect(away)
		set(true, "bad")
		s.expect(time.Minute, want...)
	}
}

func TestManyPodsDoNotCrowdOutTheNodesEvent(t *testing.T) {
	s := newStage(t, DefaultSettings(), "true", "")
	for i := range 250 {
		s.add(fmt.Sprint(i), 0)
		s.record.Pods[i].Starved = true
	}
	if got := len(s.run(5*time.Minute + soon)); got != ownerBurst+2 {
		t.Errorf("%d Events in five minutes", got)
	}
	s.record.Mode = "suppress"
	s.expect(soon, "label false", "event BEDisabled uid-node")
}

func TestAnEventOutlastsAnOutage(t *testing.T) {
	s := newStage(t, Settings{Events: true}, "", "")
	s.refuse = map[string]metav1.Status{"event": unavailable}
	s.record.Conditions = configRefused
	s.run(10 * time.Minute)
	s.refuse = nil
	s.expect(time.Hour, "event ConfigRefused uid-node")
}

func TestObserveModeTellsOnlyOfTheOperatorsMistakes(t *testing.T) {
	s := newStage(t, DefaultSettings(), "", "")
	s.add("hog", 0)
	s.record.Mode, s.record.Pods[0].NotEnforced = "observe", "it is sandboxed"
	s.record.Conditions = configRefused
	s.expect(time.Hour, "event ConfigRefused uid-node")
}

func TestRemove(t *testing.T) {
	s := newStage(t, everything(), "false", "500")
	s.refuse = map[string]metav1.Status{"label": forbidden}
	if err := s.actor.Remove(t.Context()); err == nil || !strings.Contains(err.Error(), "remove the label") {
		t.Errorf("got %v", err)
	}
	s.expect(0, "label", "resource", "label")

	// The watch has not shown the second stage its marks.
	unseen := newStage(t, everything(), "", "")
	unseen.setLabel("true")
	unseen.setResource("500")
	for _, want := range [][]string{{"label", "resource"}, nil} {
		if err := unseen.actor.Remove(t.Context()); err != nil {
			t.Error(err)
		}
		unseen.expect(0, want...)
	}
}

func TestAddKeepsTheLatestRecords(t *testing.T) {
	a := newStage(t, everything(), "", "").actor
	for cycle := range int64(3 * backlog) {
		a.Add(&stats.Record{Cycle: cycle})
	}
	if oldest := (<-a.records).Cycle; oldest != 2*backlog {
		t.Errorf("the oldest is %d", oldest)
	}
}

func TestOnlyRestoreTakesTheAgentsDeviceOff(t *testing.T) {
	s := newStage(t, everything(), "", "")
	s.node.Status.Capacity[AgentResource] = resource.MustParse("1")
	if err := s.actor.Remove(t.Context()); err != nil {
		t.Error(err)
	}
	s.expect(0)
	if err := Restore(t.Context(), s.config, "node"); err != nil {
		t.Error(err)
	}
	s.expect(0, "resource")
}
