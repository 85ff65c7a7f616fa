package cpu

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/resource/cpu/cpustats"
	"gleaner.dev/gleaner/internal/resource/cpu/load"
	"gleaner.dev/gleaner/internal/resource/cpu/policy"
	"gleaner.dev/gleaner/pkg/stats"
)

// firstIdleKernel is the first release of Linux whose cgroups have cpu.idle.
var firstIdleKernel = version.MajorMinor(5, 15)

// checkMachine says what a machine lacks for holding CPU back.
func checkMachine(machine resource.Machine) []stats.Condition {
	if machine.ProcMount == "" {
		return checkKernelRelease(machine.Kernel)
	}
	// What cannot be known without the cgroups is the business of their own check.
	access := policy.Platform{Writable: machine.Cgroups == nil || machine.Cgroups.Writable(), Runtime: machine.HasRuntime}
	fallbacks := access.Capabilities(false, !machine.Observing).Fallbacks
	return append(checkKernel(machine), cpustats.FallbackConditions(fallbacks, machine.Observing)...)
}

func kernelHas(message string) stats.Condition {
	return stats.Condition{Check: stats.CheckKernel, Severity: stats.Info, Message: message}
}

var noIdleClass = cpustats.FallbackConditions([]string{stats.NoIdleClass}, false)[0]

func checkKernelRelease(release string) []stats.Condition {
	parsed, err := version.ParseGeneric(release)
	switch {
	case err != nil:
		return nil
	case parsed.LessThan(firstIdleKernel):
		guess := noIdleClass
		guess.Message = "unless the vendor of Linux " + release + " has added it, " + guess.Message
		return []stats.Condition{guess}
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
		found = append(found, noIdleClass)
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
