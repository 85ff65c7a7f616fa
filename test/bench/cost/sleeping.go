package cost

import (
	"fmt"
	"slices"
	"time"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/test/rig"
)

const (
	// densePods is as many pods as the agent is designed for.
	densePods = 250
	// timedTicks is one round of Gleaner's container stats, so that the tick which takes them is timed too.
	timedTicks = 10
)

func (s *stage) sleeping() Comparison {
	s.fill(fullNode/2, fullNode/2)
	s.awaitAdmission()
	result := s.compare(scenario{Case: Sleeping, title: fmt.Sprintf("%d sleeping pods", fullNode), load: s.wait})
	if len(s.Outsiders) == 0 {
		return result
	}
	s.Undeploy()
	for _, outsider := range s.Outsiders {
		result.Outsiders = append(result.Outsiders, s.measureOutsider(outsider))
	}
	s.daemonSet = deploy(s.Rig)
	return result
}

func (s *stage) measureOutsider(outsider Outsider) Footprint {
	pid, stop := outsider.Start()
	defer stop()
	s.wait() // Its start is not its cost at rest.
	footprint := Footprint{Agent: outsider.Name}
	for range s.Rounds {
		footprint.Turns = append(footprint.Turns, measure(s.Rig, pid, s.wait))
	}
	return footprint
}

func (s *stage) dense() Comparison {
	s.fillWithBE(densePods)
	s.awaitAdmission()
	result := s.compare(scenario{Case: Dense, title: fmt.Sprintf("%d sleeping BE pods", densePods), load: s.wait})
	agent := s.daemonSet.run(workingTree, "")
	s.daemonSet.settle()
	var ticks []time.Duration
	for range timedTicks {
		time.Sleep(time.Second)
		ticks = append(ticks, time.Duration(agent.Metrics().Of("tick_duration_seconds")*float64(time.Second)))
	}
	result.Tick = new(latencyOf(ticks))
	return result
}

// awaitAdmission waits until every BE container has a quota.
func (s *stage) awaitAdmission() {
	s.Helper()
	s.Eventually("every BE container is admitted", func() error {
		time.Sleep(time.Second)
		pods := s.daemonSet.agent.Status().Pods
		return rig.Want(len(pods) == len(s.be) && !slices.ContainsFunc(pods, unadmitted), "some are not")
	})
}

func unadmitted(p stats.Pod) bool {
	hasNoQuota := func(c stats.Container) bool { return c.Quota == 0 }
	return len(p.Containers) == 0 || slices.ContainsFunc(p.Containers, hasNoQuota)
}
