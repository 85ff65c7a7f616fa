package pids

import (
	"cmp"
	"fmt"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/kernelfile"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

// sensor reads the node as a whole.
type sensor struct {
	kubepods *cgroups.Group
	// loadavg counts the threads of the whole machine, from within any PID namespace.
	loadavg, pidMax, threadsMax kernelfile.File
}

func newSensor(tree *cgroups.Tree, procMount string) sensor {
	return sensor{
		kubepods:   tree.QoS(corev1.PodQOSGuaranteed),
		loadavg:    kernelfile.File{Path: filepath.Join(procMount, "loadavg")},
		pidMax:     kernelfile.File{Path: filepath.Join(procMount, "sys/kernel/pid_max")},
		threadsMax: kernelfile.File{Path: filepath.Join(procMount, "sys/kernel/threads-max")},
	}
}

func (s *sensor) close() {
	s.kubepods.Close()
	s.loadavg.Close()
	s.pidMax.Close()
	s.threadsMax.Close()
}

// readFree returns how many more threads pods can start, while they have inPods.
// The kubelet limits all pods together, and the kernel the whole machine.
func (s *sensor) readFree(inPods units.PIDs) (units.PIDs, error) {
	podsLimit, err := s.kubepods.PIDLimit()
	var skipped string
	var running, threads, pidMax, threadsMax units.PIDs
	err = cmp.Or(err,
		scan(&s.loadavg, "%s %s %s %d/%d", &skipped, &skipped, &skipped, &running, &threads),
		scan(&s.pidMax, "%d", &pidMax),
		scan(&s.threadsMax, "%d", &threadsMax),
	)
	return max(min(podsLimit-inPods, pidMax-threads, threadsMax-threads), 0), err
}

func scan(file *kernelfile.File, format string, values ...any) error {
	text, err := file.Read()
	if err != nil {
		return err
	}
	if _, err := fmt.Sscanf(string(text), format, values...); err != nil {
		return fmt.Errorf("parse %s, which has %q: %w", file.Path, text, err)
	}
	return nil
}
