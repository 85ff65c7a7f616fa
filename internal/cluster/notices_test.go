package cluster

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/slo"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
)

var heldAt10m = &stats.Shortage{Use: 10, Demand: 1000, Cause: stats.NodeBusy}

func TestAShortageIsToldRepeatedAndEnded(t *testing.T) {
	s := newStage(t, DefaultSettings(), "true", "")
	s.add("job", 10)
	s.add("done", 10)
	s.expect(24 * time.Hour)
	s.record.Pods[0].Shortage, s.record.Pods[1].Shortage = heldAt10m, heldAt10m
	s.expect(time.Minute, "event CPUShortage uid-job", "event CPUShortage uid-done")
	s.remove("done")
	s.expect(45 * time.Minute)
	s.expect(10*time.Minute, "event CPUShortage uid-job") // before the first one expires
	s.record.Pods[0].Shortage = &stats.Shortage{Cause: stats.Suppressed}
	s.expect(time.Minute, "event CPUShortage uid-job")
	s.record.Pods[0].Shortage = nil
	s.expect(24*time.Hour, "event CPUShortageEnded uid-job")
}

func TestMistakesAreToldInAnyModeOnceTheyLast(t *testing.T) {
	s := newStage(t, DefaultSettings(), "", "")
	s.add("web", 0)
	s.record.Mode = "observe"
	set := func(cause string) {
		s.record.Conditions = nil
		if cause != "" {
			ofPod := slo.Condition(stats.Problem{Namespace: "batch", Pod: "web", Cause: cause})
			ofNode := slo.Condition(stats.Problem{Cause: cause})
			s.record.Conditions = []stats.Condition{ofPod, ofNode}
		}
	}
	set("for a moment")
	s.expect(stats.Settle - time.Second)
	set("")
	s.expect(time.Minute)

	set("wrong")
	s.actor.Advise(
		[]Advice{
			{
				About:   corev1.ObjectReference{Kind: "Job", Namespace: "batch", Name: "report", UID: "uid-report"},
				Reason:  "LabelMisplaced",
				Message: "on the Job",
			},
		},
	)
	s.expect(30*time.Minute, "event SLOIgnored uid-web", "event SLOIgnored uid-node", "event LabelMisplaced uid-report")
	set("")
	s.expect(24*time.Hour, "event SLOMended uid-web")
}

// A CI node runs 10,000 pods in a day, and is so full that each is starved, and short of CPU for a part of its life.
// Now and then another team has one pod that is short.
func TestADayOfShortPodsStaysWithinTheEventBudget(t *testing.T) {
	const day, jobs = 24 * 3600, 10_000
	random, s := rand.New(rand.NewPCG(1, 1)), newStory()
	n := newNotices(s)
	born, ends := map[string]int{}, map[string]int{}
	var all []notice
	var started, longestWait, reports int
	for second := range day {
		if (second+1)*jobs/day > started {
			name := fmt.Sprint("job-", started)
			s.add(name, 10)
			started, born[name], ends[name] = started+1, second, second+40+random.IntN(200)
		}
		if second%3600 == 1800 {
			name := fmt.Sprint("report-", second)
			s.add(name, 10, func(p *podtracker.Pod) { p.Namespace, p.Rule = "data", "namespace" })
			born[name], ends[name] = second, second+600
		}
		agePods(s, second, born, ends)
		now := s.tick()
		n.read(now, nil)
		n.forget(now.Time)
		for _, told := range n.queue {
			if told.about.Namespace == "data" && told.rule == "namespace" {
				reports, longestWait = reports+1, max(longestWait, second-born[told.about.Name]-30)
			}
		}
		if all, n.queue = append(all, n.queue...), nil; len(n.standing) > 500 {
			t.Fatalf("%d conditions are kept", len(n.standing))
		}
	}
	t.Logf("%d pods made %d Events; the other team waited %d s at the most", started, len(all), longestWait)
	if budget := 2 * (ownerBurst + int(24*time.Hour/ownerRefill)); started != jobs || len(all) > budget || budget != 1500 {
		t.Errorf("%d pods made %d Events, and the budget is %d", started, len(all), budget)
	}
	if reports != 24 || longestWait > int(ownerRefill.Seconds()) {
		t.Errorf("the other team got %d Events of 24, up to %d s late", reports, longestWait)
	}
	if !slices.ContainsFunc(all, func(n notice) bool {
		return strings.Contains(n.message, "pods of this namespace are short of CPU there")
	}) {
		t.Error("no Event stands for the pods that got none")
	}
}

// agePods ends the pods whose time has come, and has the others starve and run short as they grow older.
func agePods(s *story, second int, born, ends map[string]int) {
	for _, pod := range slices.Clone(s.pods) {
		if ends[pod.Name] == second {
			s.remove(pod.Name)
		}
	}
	for i := range s.record.Pods {
		pod := &s.record.Pods[i]
		age := second - born[pod.Name]
		pod.Starved = pod.Namespace == "batch" && age > 10
		pod.Shortage = nil
		if age >= 30 && (age < 150 || pod.Namespace == "data") {
			pod.Shortage = heldAt10m
		}
	}
}
