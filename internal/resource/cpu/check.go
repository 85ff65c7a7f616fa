package cpu

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/resource/cpu/cpustats"
	"gleaner.dev/gleaner/internal/resource/cpu/load"
	"gleaner.dev/gleaner/pkg/stats"
)

// firstIdleKernel is the first release of Linux whose cgroups have cpu.idle.
var firstIdleKernel = version.MajorMinor(5, 15)

// checkMachine says what a machine lacks for holding CPU back.
func checkMachine(machine resource.Machine) []stats.Condition {
	if machine.ProcMount == "" {
		return checkKernelRelease(machine.Kernel)
	}
	found := checkKernel(machine)
	if machine.Observing { // It needs no way to change a pod's CPU.
		return found
	}
	readOnly := machine.Cgroups != nil && !machine.Cgroups.Writable()
	return append(found, cpustats.AccessConditions(!readOnly, machine.HasRuntime)...)
}

func kernelHas(message string) stats.Condition {
	return stats.Condition{Check: stats.CheckKernel, Severity: stats.Info, Message: message}
}

// kernelLacksIdleClass takes the subject of its sentence.
func kernelLacksIdleClass(kernel string) stats.Condition {
	return stats.Condition{
		Reason: "NoIdleClass", Check: stats.CheckKernel, Severity: stats.Advice,
		Message: kernel + " has no idle class for cgroups, so BE pods get the minimum weight instead, " +
			"and the default utilization target falls to 70%",
		Fix: "use Linux 5.15 or later",
	}
}

func checkKernelRelease(release string) []stats.Condition {
	parsed, err := version.ParseGeneric(release)
	switch {
	case err != nil:
		return nil
	case parsed.LessThan(firstIdleKernel):
		return []stats.Condition{kernelLacksIdleClass("Linux " + release + ", unless its vendor has added it,")}
	}
	return []stats.Condition{kernelHas("Linux " + release + " is new enough for the idle class")}
}

func checkKernel(machine resource.Machine) (found []stats.Condition) {
	if _, err := load.New(machine.ProcMount, load.IsolatedFile, time.Now()); err != nil {
		return []stats.Condition{{
			Reason: "LoadUnknown", Check: stats.CheckKernel, Severity: stats.Failure,
			Message: "cannot read the node's load: " + err.Error(),
			Fix:     "point --procfs at the host's /proc",
		}}
	}
	if machine.Cgroups == nil {
		return nil
	}
	kernel := "Linux " + machine.Kernel
	kubepods := machine.Cgroups.QoS(corev1.PodQOSGuaranteed)
	defer kubepods.Close()
	if _, err := kubepods.Bandwidth(); err != nil {
		found = append(found, stats.Condition{
			Reason: "NoQuotas", Check: stats.CheckKernel, Severity: stats.Failure,
			Message: kernel + " gives pods no CPU quota: " + err.Error(),
			Fix:     "use a kernel with CONFIG_CFS_BANDWIDTH, and enable the cpu controller for kubepods",
		})
	}
	if !machine.Cgroups.HasIdle() {
		found = append(found, kernelLacksIdleClass(kernel))
	}
	if len(found) > 0 {
		return found
	}
	has := kernel + " has quotas, the idle class and CPU pressure"
	if _, err := kubepods.Waited(); err != nil {
		has = kernel + " has quotas and the idle class. It shows no CPU pressure for pods, so feedback needs an SLO"
	}
	return []stats.Condition{kernelHas(has)}
}
