package cost

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/rig"
)

const (
	// The pods' cache fills the node, so the agent confines them, and has no cause to kill.
	busyNodeMemory = 3 * units.GiB
	busyPodCache   = 20 * units.MiB
	// A fixed maximum keeps a limit on every pod. The bound that follows a service's wait would come and go.
	busyConfig = "disk: {maxReadIOPS: 3000, maxWriteIOPS: 3000}"
)

func (s *stage) busy() Comparison {
	s.fillWithBE(fullNode)
	s.LimitPods(busyNodeMemory)
	s.daemonSet.run(workingTree, busyConfig)
	s.SignalCgroup(s.QoSDir(corev1.PodQOSBestEffort), "USR1")
	s.awaitAdmission()
	return s.compare(scenario{
		Case:   Busy,
		title:  fmt.Sprintf("%d busy pods under memory and disk bounds", fullNode),
		config: busyConfig,
		load:   s.wait,
		holds:  s.allAreBounded,
	})
}

// allAreBounded asks the cgroups, and not the agent. The disk's limit is only on a pod that uses the disk.
func (s *stage) allAreBounded() error {
	for _, p := range s.be {
		bound, err := p.Bound()
		if err != nil {
			return err
		}
		limits, err := s.disk.Limits(p)
		if err != nil {
			return err
		}
		if bound == units.NoLimit {
			return fmt.Errorf("%s has no bound on its memory", p.Name)
		}
		if rig.NoLimits(limits) {
			return fmt.Errorf("%s has no limit on the disk %s", p.Name, s.disk.Name)
		}
	}
	return nil
}
