package e2e

import (
	"context"
	"os"
	"testing"

	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/node/nodetest"
	"gleaner.dev/gleaner/test/rig"
)

// full is set by the build tag of that name, which adds the slow scenarios, containerd 1.6 and the guests with Linux 6.1.
var full bool

// nodes is a set of the nodes below.
type nodes int

const (
	namespace nodes = 1 << iota
	virtual
	oldContainerd
	// Both of these are guests with Linux 6.1. The first has Kubernetes 1.37, and so no use of the idle class, and the second 1.34.
	oldKernel
	oldKubernetes
	oldGuests  = oldKernel | oldKubernetes
	everywhere = namespace | virtual | oldContainerd | oldGuests
)

// scenario runs on some nodes always, and on others only in a full run. Those that use the DaemonSet
// stand together, so that it is deployed few times.
type scenario struct {
	name         string
	run          func(*rig.Rig)
	always, slow nodes
	// process is set if the scenario starts its own agents, and so needs the DaemonSet gone.
	process bool
}

var scenarios = []scenario{
	// These need a cluster without Gleaner's objects. TestPlacement runs them on the namespace node.
	{name: "README", run: firstScreen, always: virtual, slow: oldKernel},
	{name: "the rewrite", run: theRewrite, always: virtual},
	{name: "the plain manifest", run: placementManifest, slow: virtual},

	{name: "admission growth and cut", run: admissionGrowthAndCut, always: everywhere},
	{name: "every QoS class", run: everyQoSClass, always: namespace | oldContainerd, slow: virtual},
	{name: "at rest", run: atRest, slow: namespace | virtual},
	{name: "interface", run: httpInterface, always: namespace | virtual},
	{name: "born best-effort", run: bornBestEffort, always: namespace},
	{name: "modes", run: modes, always: namespace, slow: virtual},
	{name: "static pod and all container kinds", run: staticPodAndContainerKinds, always: namespace, slow: virtual},
	{name: "overwritten values", run: overwrittenValues, always: namespace, slow: virtual},
	{name: "daemon-reload", run: daemonReload, always: virtual, slow: oldGuests},
	{name: "mixed node", run: mixedNode, always: namespace, slow: virtual},
	{name: "kubelet restart", run: kubeletRestart, always: namespace, slow: virtual | oldKubernetes},
	{name: "resize", run: resize, always: namespace, slow: virtual | oldContainerd | oldGuests},
	{name: "crash", run: crash, always: namespace, slow: virtual | oldContainerd},
	{name: "pods that need care", run: podsThatNeedCare, always: namespace},
	{name: "JVM", run: jvm, slow: namespace},
	{name: "saturation", run: saturation, slow: namespace | virtual},
	{name: "upgrades", run: upgrades, always: namespace},
	{name: "uninstall", run: uninstall, always: everywhere},
	{name: "uninstall in other ways", run: uninstallInOtherWays, slow: namespace},
	{name: "restore", run: restore, always: namespace, slow: virtual},
	{name: "docker", run: docker, always: namespace},
	{name: "Docker events", run: dockerEvents, always: namespace, process: true},
	{name: "restore under Docker", run: restoreUnderDocker, always: namespace, process: true},
	{name: "containerd events", run: containerdEvents, always: namespace, slow: oldContainerd, process: true},
	{name: "feedback", run: feedback, slow: namespace, process: true},
	{name: "pressure", run: pressure, slow: virtual, process: true},
	{name: "what each team got", run: whatEachTeamGot, slow: namespace | virtual, process: true},
	{name: "fair shares", run: fairShares, slow: namespace | virtual, process: true},
	{name: "shortage on a full node", run: shortageOnAFullNode, slow: namespace | virtual, process: true},
	{name: "messages", run: messages, always: namespace, process: true},
	{name: "burstable weight", run: burstableWeight, always: namespace, slow: virtual, process: true},
	{name: "busy daemons", run: busyDaemonsGetTheirCPU, always: namespace, slow: virtual, process: true},
	{name: "odd limits", run: oddLimits, slow: namespace | virtual, process: true},
	{name: "kubelet with a custom period", run: customPeriod, slow: namespace | virtual, process: true},
	{name: "kubelet without quotas", run: kubeletWithoutQuotas, always: namespace, process: true},
	{name: "deferred resize", run: deferredResize, slow: namespace, process: true},
	{name: "resize to the minimum", run: resizeToTheMinimum, always: namespace, slow: virtual, process: true},
	{name: "nested cgroups", run: nestedCgroups, always: namespace, process: true},
	{name: "work outside its container", run: workOutsideItsContainer, slow: namespace, process: true},
	{name: "idle weight", run: idleWeightIsNotMisread, always: virtual, slow: oldKernel, process: true},
	{name: "kubelet upgrade", run: kubeletUpgrade, slow: oldKubernetes, process: true},
	{name: "exclusive CPUs", run: exclusiveCPUs, slow: namespace, process: true},
	{name: "isolated CPUs", run: isolatedCPUs, always: namespace, process: true},
	{name: "missing cgroup", run: missingCgroup, slow: namespace, process: true},
	{name: "fallbacks", run: fallbacks, always: namespace, slow: virtual, process: true},
	{name: "runtime outage", run: runtimeOutage, slow: namespace | oldContainerd, process: true},
	{name: "runtime comes back", run: runtimeComesBack, slow: namespace, process: true},
	{name: "API server outage", run: apiServerOutage, slow: namespace, process: true},
	{name: "InfluxDB faults", run: influxFaults, slow: namespace, process: true},
	{name: "SIGKILL", run: sigkill, always: namespace, process: true},
	{name: "damaged ledger", run: damagedLedger, always: namespace, slow: virtual, process: true},
	{name: "no record at all", run: noRecordAtAll, always: namespace, process: true},
	{name: "full disk", run: fullDisk, always: namespace, process: true},
	{name: "two agents", run: twoAgents, always: namespace, process: true},
	{name: "bad load figures", run: badLoadFigures, always: namespace, process: true},
	{name: "CPU offline and clock jump", run: cpuOfflineAndClockJump, slow: virtual, process: true},
	{name: "PIDs: forks without end", run: forksWithoutEnd, always: namespace, slow: virtual, process: true},
	{name: "PIDs: the kubelet's own limit", run: kubeletLimitsPIDs, always: namespace, slow: virtual, process: true},
	{name: "memory: unprotected", run: serviceDiesUnprotected, always: namespace, slow: virtual | oldContainerd, process: true},
	{name: "memory: a service outgrows the node", run: serviceOutgrowsTheNode, always: namespace | virtual, slow: oldContainerd, process: true},
	{name: "memory: cache stays", run: cacheStays, always: namespace, slow: virtual, process: true},
	{name: "memory: sockets", run: socketsCount, always: namespace, slow: virtual, process: true},
	{name: "memory: a tmpfs goes in time", run: tmpfsGoesInTime, always: namespace, slow: virtual, process: true},
	{name: "memory: a kill is a disruption", run: killIsADisruption, always: namespace, slow: virtual, process: true},
	{name: "memory: idle cache", run: idleCacheKillsNothing, always: namespace, process: true},
	{name: "memory: cache in use", run: cacheInUseIsKept, always: namespace, process: true},
	{name: "memory: cache in use with MGLRU", run: withMGLRU(true, cacheInUseIsKept), always: virtual, process: true},
	{name: "memory: cache in use without MGLRU", run: withMGLRU(false, cacheInUseIsKept), slow: virtual, process: true},
	{name: "memory: idle cache with MGLRU", run: withMGLRU(true, idleCacheKillsNothing), slow: virtual, process: true},
	{name: "memory: idle cache without MGLRU", run: withMGLRU(false, idleCacheKillsNothing), always: virtual, process: true},
	{name: "memory: idle cache is offered", run: idleCacheIsOffered, slow: namespace | virtual, process: true},
	{name: "memory: what has ended", run: endedPodsCacheIsNobodys, slow: namespace | virtual, process: true},
	{name: "memory: names", run: cachedNamesKillNothing, slow: namespace | virtual, process: true},
	{name: "memory: a busy runtime", run: victimOfABusyRuntime, slow: namespace, process: true},
	{name: "memory: furthest over its request", run: furthestOverGoesFirst, slow: namespace | virtual, process: true},
	{name: "memory: a worker leaves", run: killedWorkerLeaves, slow: namespace | virtual, process: true},
	{name: "memory: evictions cover the need", run: evictionsCoverTheNeed, slow: namespace | virtual, process: true},
	{name: "memory: bounds are given back", run: boundsAreGivenBack, slow: namespace | virtual, process: true},
	{name: "memory: outgrown bound", run: outgrownBound, slow: namespace | virtual, process: true},
	{name: "memory: nothing is short", run: nothingIsShort, slow: namespace | virtual, process: true},
	{name: "memory: victims in order", run: victimsInOrder, slow: namespace | virtual, process: true},
	{name: "memory: stubborn victims", run: stubbornVictims, slow: namespace | virtual, process: true},
	{name: "memory: eviction", run: evictionForMemory, slow: namespace, process: true},
	{name: "memory: a Job survives", run: jobSurvivesAKill, slow: namespace, process: true},
	{name: "memory: Docker", run: killUnderDocker, slow: namespace, process: true},
	{name: "memory: the offer", run: batchMemoryOffer, slow: namespace, process: true},
	{name: "disk: a service keeps its disk", run: serviceKeepsItsDisk, always: namespace | virtual, process: true},
	{name: "disk: limits are given back", run: diskLimitsAreGivenBack, always: namespace, slow: virtual, process: true},
	{name: "disk: writers share the floor", run: writersShareTheFloor, slow: namespace | virtual, process: true},
	{name: "disk: a shared file", run: sharedFileIsNotHeldUp, slow: virtual, process: true},
	{name: "disk: a fixed maximum", run: fixedMaximum, slow: namespace | virtual, process: true},
	{name: "disk: a missed SLO", run: missedSLOBoundsTheDisk, slow: namespace, process: true},
	{name: "disk: ext4's journal and direct writes", run: journalIsNotBlocked(rig.Ext4, rig.DirectWrites), slow: virtual, process: true},
	{name: "disk: ext4's journal and cached writes", run: journalIsNotBlocked(rig.Ext4, rig.CachedWrites), slow: virtual, process: true},
	{name: "disk: XFS's journal and direct writes", run: journalIsNotBlocked(rig.XFS, rig.DirectWrites), slow: virtual, process: true},
	{name: "disk: XFS's journal and cached writes", run: journalIsNotBlocked(rig.XFS, rig.CachedWrites), slow: virtual, process: true},
	{name: "disk: the cache is written in time", run: cacheIsWrittenInTime, slow: virtual, process: true},
	{name: "disk: every shape", run: disksOfEveryShape, slow: virtual, process: true},
	{name: "disk: pulled in use", run: diskIsPulledInUse, slow: virtual | oldKernel, process: true},
	{name: "disk: owners and operators are told", run: diskIsExplained, slow: namespace | virtual},
	{name: "memory: a Job uses what it reserved", run: jobUsesWhatItReserved, slow: namespace | virtual},
	{name: "memory: every growth", run: everyGrowth, slow: namespace | virtual},
	{name: "memory: the whole machine", run: wholeMachine, slow: virtual},
	{name: "scale", run: scale, slow: namespace},
	// This leaves the rewrite installed. TestRewrite runs it on the namespace node.
	{name: "a placed pod's limits", run: limitsHoldInBestEffort, slow: virtual},
}

func TestNamespaceNode(t *testing.T) {
	runOn(t, namespace, node.Options{Kind: node.Namespace}, scenarios)
}

func TestVirtualNode(t *testing.T) {
	runOn(t, virtual, node.Options{Kind: node.Virtual}, scenarios)
}

func runOn(t *testing.T, where nodes, options node.Options, scenarios []scenario) {
	options.Progress = os.Stderr
	failures := newRecap(t)
	// Clean-ups talk to the node, and a test's own context ends before they run.
	base := rig.New(context.Background(), t, nodetest.Start(t, options))
	for _, s := range scenarios {
		if s.always&where == 0 && (!full || s.slow&where == 0) {
			continue
		}
		t.Run(s.name, func(t *testing.T) {
			r := base.For(failures.of(t))
			if s.process {
				r.Undeploy()
			}
			s.run(r)
		})
	}
}
