package e2e

import (
	"testing"

	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

// The nodes of this file run one after the other, on a machine that is otherwise idle. A scenario belongs here only if
// it fills the node, measures latency, races the kernel for memory, or needs a guest.

func TestNamespaceNode(t *testing.T) {
	runAlone(t, node.Options{}, []scenario{
		// This comes first, so that all the data that it finds is from its own run.
		{name: "dashboards", run: dashboards, slow: true},
		{name: "admission growth and cut", run: admissionGrowthAndCut},
		{name: "at rest", run: atRest, slow: true},
		{name: "saturation", run: saturation, slow: true},
		{name: "scale", run: scale, slow: true},
		{name: "disk: owners and operators are told", run: diskIsExplained, slow: true},
		{name: "priority protects latency", run: priorityProtectsLatency, process: true},
		{name: "busy daemons", run: busyDaemonsGetTheirCPU, process: true},
		{name: "feedback", run: feedback, slow: true, process: true},
		{name: "fair shares", run: fairShares, slow: true, process: true},
		{name: "shortage on a full node", run: shortageOnAFullNode, slow: true, process: true},
		{name: "starvation", run: evictionForStarvation, slow: true, process: true},
		{name: "probed sleepers", run: probedSleepers, slow: true, process: true},
		{name: "what each team got", run: whatEachTeamGot, slow: true, process: true},
		{name: "kubelet with a custom period", run: customPeriod, slow: true, process: true},
		{name: "odd limits", run: oddLimits, slow: true, process: true},
		{name: "exclusive CPUs", run: exclusiveCPUs, slow: true, process: true},
		{name: "API server outage", run: apiServerOutage, slow: true, process: true},
		{name: "disk: a service keeps its disk", run: serviceKeepsItsDisk, process: true},
		{name: "disk: cached writes", run: cachedWritesAreHeldBack, process: true},
		{name: "disk: a heap grows beside a small cache", run: growingHeapSurvivesASmallCache, slow: true, process: true},
		{name: "disk: a daemon keeps its disk", run: daemonKeepsItsDisk, process: true},
		{name: "disk: harmless readers", run: harmlessReadersKeepTheirSpeed, slow: true, process: true},
		{name: "disk: containers share", run: containersShareTheirPodsPart, slow: true, process: true},
		// These leave the pods' memory limited.
		{name: "memory: unprotected", run: serviceDiesUnprotected, slow: true, process: true},
		{name: "memory: a service outgrows the node", run: serviceOutgrowsTheNode, process: true},
		{name: "memory: every growth", run: everyGrowth, slow: true},
		{name: "memory: cache stays", run: cacheStays, process: true},
		{name: "memory: cache in use", run: cacheInUseIsKept, process: true},
		{name: "memory: a tmpfs goes in time", run: tmpfsGoesInTime, slow: true, process: true},
	})
}

// TestVirtualNode has only the scenarios in which cgroup v2, systemd or the guest's kernel makes a difference.
func TestVirtualNode(t *testing.T) {
	runAlone(t, node.Options{Kind: node.Virtual}, []scenario{
		{name: "admission growth and cut", run: admissionGrowthAndCut},
		{name: "interface", run: httpInterface},
		{name: "daemon-reload", run: daemonReload},
		{name: "every QoS class", run: everyQoSClass, slow: true},
		{name: "resize", run: resize, slow: true},
		{name: "uninstall", run: uninstall},
		{name: "idle weight", run: idleWeightIsNotMisread, process: true},
		{name: "pressure", run: pressure, slow: true, process: true},
		{name: "CPU offline and clock jump", run: cpuOfflineAndClockJump, slow: true, process: true},
		{name: "damaged ledger", run: damagedLedger, slow: true, process: true},
		{name: "PIDs: the kubelet's own limit", run: kubeletLimitsPIDs, slow: true, process: true},
		{name: "disk: a service keeps its disk", run: serviceKeepsItsDisk, slow: true, process: true},
		{name: "disk: limits are given back", run: diskLimitsAreGivenBack, slow: true, process: true},
		{name: "disk: a shared file", run: sharedFileIsNotHeldUp, slow: true, process: true},
		{name: "disk: stalled writes", run: stalledWritesEndTheBound, slow: true, process: true},
		{name: "disk: cached writes", run: cachedWritesAreHeldBack, process: true},
		{name: "disk: a heap grows beside a small cache", run: growingHeapSurvivesASmallCache, slow: true, process: true},
		{name: "disk: the journal of ext4", run: journalKeepsGoing(rig.Ext4), slow: true, process: true},
		{name: "disk: the journal of XFS", run: journalKeepsGoing(rig.XFS), slow: true, process: true},
		{name: "disk: a daemon keeps its disk", run: daemonKeepsItsDisk, slow: true, process: true},
		{name: "disk: volumes that are capped together", run: volumesAreCappedTogether, slow: true, process: true},
		{name: "disk: every shape", run: disksOfEveryShape, slow: true, process: true},
		{name: "memory: the whole machine", run: wholeMachine, slow: true},
		// These leave the pods' memory limited.
		{name: "memory: a service outgrows the node", run: serviceOutgrowsTheNode, process: true},
		// With MGLRU, the kernel keeps this service's cache by itself, and there is no harm to show.
		{name: "memory: cache stays", run: withMGLRU(false, cacheStays), slow: true, process: true},
		{name: "memory: sockets", run: socketsCount, slow: true, process: true},
		{name: "memory: outgrown bound", run: outgrownBound, slow: true, process: true},
		{name: "memory: cache in use with MGLRU", run: withMGLRU(true, cacheInUseIsKept), slow: true, process: true},
		{name: "memory: idle cache without MGLRU", run: withMGLRU(false, idleCacheKillsNothing), slow: true, process: true},
		// This leaves the rewrite installed.
		{name: "a placed pod's limits", run: limitsHoldInBestEffort, slow: true},
	})
}
