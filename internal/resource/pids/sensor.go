package pids

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/prometheus/procfs"

	"gleaner.dev/gleaner/pkg/units"
)

// readFree returns how many more threads pods can start, while they have inPods.
// The kubelet limits all pods together, and the kernel the whole machine.
func (p *part) readFree(inPods units.PIDs) (units.PIDs, error) {
	podsLimit, err := p.kubepods.PIDLimit()
	if err != nil {
		return 0, err
	}
	threads, err := readThreads(p.options.ProcMount)
	if err != nil {
		return 0, err
	}
	machineLimit, err := readMachineLimit(p.options.ProcMount)
	if err != nil {
		return 0, err
	}
	return max(min(podsLimit-inPods, machineLimit-threads), 0), nil
}

// readThreads counts those of the whole machine, from within any PID namespace.
func readThreads(procMount string) (threads units.PIDs, err error) {
	path := filepath.Join(procMount, "loadavg")
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	var load float64
	var running units.PIDs
	if _, err := fmt.Sscanf(string(text), "%f %f %f %d/%d", &load, &load, &load, &running, &threads); err != nil {
		return 0, fmt.Errorf("parse %s, which has %q: %w", path, text, err)
	}
	return threads, nil
}

func readMachineLimit(procMount string) (units.PIDs, error) {
	proc, err := procfs.NewFS(procMount)
	if err != nil {
		return 0, err
	}
	least := units.NoPIDLimit
	for _, name := range []string{"kernel.pid_max", "kernel.threads-max"} {
		limits, err := proc.SysctlInts(name)
		if err != nil {
			return 0, err
		}
		for _, limit := range limits {
			least = min(least, units.PIDs(limit))
		}
	}
	return least, nil
}
