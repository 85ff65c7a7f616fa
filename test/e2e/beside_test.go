package e2e

import (
	"testing"

	"gleaner.dev/gleaner/test/node"
)

// The nodes of this file share the machine, and each sees only its own load. Go starts them roughly in this order, so
// the longest come first.

// TestStanding shows that Kubernetes itself takes a service's side against placed pods, and against the agent.
func TestStanding(t *testing.T) {
	runBeside(t, node.Options{Kubernetes: node.Kubernetes137}, []scenario{
		{name: "an observer is no device", run: observerIsNoDevice},
		{name: "the agent ends for good", run: agentEndsForGood},
		{name: "an upgrade on a full node", run: upgradeOnAFullNode},
		{name: "services get pod slots", run: servicesGetSlots},
		{name: "disk space", run: placedPodsGoForDiskSpace},
		{name: "the device can be removed", run: deviceCanBeRemoved, slow: true},
	})
}

func TestFaults(t *testing.T) {
	runBeside(t, node.Options{}, []scenario{
		{name: "containerd events", run: containerdEvents},
		{name: "fallbacks", run: fallbacks},
		{name: "SIGKILL", run: sigkill},
		{name: "damaged ledger", run: damagedLedger},
		{name: "no record at all", run: noRecordAtAll},
		{name: "full disk", run: fullDisk},
		{name: "two agents", run: twoAgents},
		{name: "bad load figures", run: badLoadFigures},
		{name: "missing cgroup", run: missingCgroup, slow: true},
		{name: "runtime outage", run: runtimeOutage, slow: true},
		{name: "runtime comes back", run: runtimeComesBack, slow: true},
		{name: "InfluxDB faults", run: influxFaults, slow: true},
		{name: "PIDs: forks without end", run: forksWithoutEnd},
		{name: "PIDs: the kubelet's own limit", run: kubeletLimitsPIDs},
		{name: "disk: limits are given back", run: diskLimitsAreGivenBack},
		{name: "disk: writers share the floor", run: writersShareTheFloor, slow: true},
		{name: "disk: a missed SLO", run: missedSLOBoundsTheDisk, slow: true},
		{name: "disk: a fixed maximum", run: fixedMaximum, slow: true},
	})
}

func TestCPU(t *testing.T) {
	runBeside(t, node.Options{}, []scenario{
		{name: "every QoS class", run: everyQoSClass},
		{name: "interface", run: httpInterface},
		{name: "born best-effort", run: bornBestEffort},
		{name: "modes", run: modes},
		{name: "static pod and all container kinds", run: staticPodAndContainerKinds},
		{name: "overwritten values", run: overwrittenValues},
		{name: "mixed node", run: mixedNode},
		{name: "kubelet restart", run: kubeletRestart},
		{name: "resize", run: resize},
		{name: "crash", run: crash},
		{name: "pods that need care", run: podsThatNeedCare},
		{name: "JVM", run: jvm, slow: true},
		{name: "burstable weight", run: burstableWeight, process: true},
		{name: "resize to the minimum", run: resizeToTheMinimum, process: true},
		{name: "nested cgroups", run: nestedCgroups, process: true},
		{name: "isolated CPUs", run: isolatedCPUs, process: true},
		{name: "odd settings", run: oddSettings, process: true},
		{name: "kubelet without quotas", run: kubeletWithoutQuotas, slow: true, process: true},
		{name: "deferred resize", run: deferredResize, slow: true, process: true},
		{name: "work outside its container", run: workOutsideItsContainer, slow: true, process: true},
		{name: "late JVM", run: lateJVM, slow: true, process: true},
	})
}

// TestOffers shows that the offers hear what happens on the node.
func TestOffers(t *testing.T) {
	runBeside(t, node.Options{MutatingPolicy: true}, []scenario{
		{name: "slots stay for services", run: slotsStayForServices},
		{name: "a cordon", run: cordonWithholdsTheOffers, slow: true},
		{name: "a restart", run: offersOutlastARestart, slow: true},
		{name: "Jobs that use more than they ask", run: greedyJobs, slow: true},
		{name: "a service has a peak", run: lostPodIsNotReplaced, slow: true},
		{name: "an upgrade", run: offersOutlastAnUpgrade, slow: true},
	})
}

func TestMemoryVictims(t *testing.T) {
	runBeside(t, node.Options{}, []scenario{
		{name: "a kill is a disruption", run: killIsADisruption},
		{name: "sockets", run: socketsCount},
		{name: "furthest over its request", run: furthestOverGoesFirst, slow: true},
		{name: "a worker leaves", run: killedWorkerLeaves, slow: true},
		{name: "a busy runtime", run: victimOfABusyRuntime, slow: true},
		{name: "victims in order", run: victimsInOrder, slow: true},
		{name: "stubborn victims", run: stubbornVictims, slow: true},
		{name: "eviction", run: evictionForMemory, slow: true},
		{name: "evictions cover the need", run: evictionsCoverTheNeed, slow: true},
		{name: "a Job survives", run: jobSurvivesAKill, slow: true},
	})
}

func TestMemoryRoom(t *testing.T) {
	runBeside(t, node.Options{}, []scenario{
		{name: "idle cache", run: idleCacheKillsNothing},
		{name: "idle cache is offered", run: idleCacheIsOffered, slow: true},
		{name: "what has ended", run: endedPodsCacheIsNobodys, slow: true},
		{name: "names", run: cachedNamesKillNothing, slow: true},
		{name: "the offer", run: batchMemoryOffer, slow: true},
		{name: "nothing is short", run: nothingIsShort, slow: true},
		{name: "outgrown bound", run: outgrownBound, slow: true},
		{name: "bounds are given back", run: boundsAreGivenBack, slow: true},
		{name: "a Job uses what it reserved", run: jobUsesWhatItReserved, slow: true},
	})
}

func TestCluster(t *testing.T) {
	runBeside(t, node.Options{}, []scenario{
		{name: "confinement", run: confinement},
		{name: "eviction", run: evictionForAnSLO},
		{name: "pod conditions", run: podConditions},
		{name: "batch CPU", run: batchJobs, slow: true, process: true},
		{name: "full node", run: labelOfAFullNode, slow: true, process: true},
		{name: "unreachable target", run: unreachableTarget, slow: true, process: true},
	})
}

func TestPlacement(t *testing.T) {
	runBeside(t, node.Options{MutatingPolicy: true}, []scenario{
		{name: "README", run: readme},
		{name: "observe mode", run: placementWhileObserving},
		{name: "a quota and the downward API", run: quotaAndDownwardAPI},
		{name: "an HPA", run: hpaOnRewrittenPods, slow: true},
		{name: "restart, upgrade and uninstall", run: placedPodsLast, slow: true},
		{name: "the plain manifest", run: placementManifest, slow: true},
		// These leave the rewrite installed.
		{name: "limits without an agent", run: limitsHoldInBestEffort},
		{name: "what a program reads", run: programReadsItsRequests},
	})
}

// TestAdviceOnPlacement brings about each trouble of a placed pod, and follows what explain and doctor advise.
func TestAdviceOnPlacement(t *testing.T) {
	runBeside(t, node.Options{Kubernetes: node.Kubernetes137}, []scenario{
		{name: "a policy refuses the rewrite", run: policyRefusesTheRewrite},
		{name: "a placed pod waits", run: placedPodWaits, slow: true},
		{name: "a service waits for a slot", run: serviceWaitsForASlot, slow: true},
		{name: "Cluster Autoscaler", run: doctorOnClusterAutoscaler, slow: true},
		{name: "Karpenter", run: doctorOnKarpenter, slow: true},
		{name: "a node of Karpenter's", run: karpentersNodeIsVacated, slow: true},
		{name: "a VPA", run: doctorOnAVPA, slow: true},
		{name: "missing and left over", run: doctorOnPlacementsObjects, slow: true},
		// These leave the rewrite installed.
		{name: "limits without an agent", run: limitsHoldInBestEffort},
		{name: "a JVM", run: jvmSeesItsLimits, slow: true},
	})
}

func TestInstall(t *testing.T) {
	runBeside(t, node.Options{}, []scenario{
		{name: "examples with no policy", run: examplesIn("plain"), slow: true},
		{name: "examples with a LimitRange", run: examplesIn("ranged", limitRange), slow: true},
		{name: "examples with a quota", run: examplesIn("counted", resourceQuota), slow: true},
		{name: "examples with both", run: examplesIn("governed", limitRange, resourceQuota)},
		{name: "Helm", run: helmLifecycle},
		{name: "profiles", run: helmProfiles, slow: true},
		{name: "a profile with less access", run: lessAccess, slow: true},
		{name: "sync waves", run: syncWaves, slow: true},
		{name: "every option", run: everyOption, slow: true},
		{name: "placement without the policy", run: withoutThePolicy, slow: true},
		{name: "OpenShift's API", run: openShiftAPI, slow: true},
		{name: "kustomize with other names", run: kustomizedNames, slow: true},
		{name: "kustomize", run: kustomization},
	})
}

// TestNothingFailsSilently makes each common mistake, and looks for the message where its maker would.
func TestNothingFailsSilently(t *testing.T) {
	runBeside(t, node.Options{}, []scenario{
		{name: "an owner's slow pod", run: ownersSlowPod, slow: true},
		{name: "an owner's mistakes", run: ownersMistakes, slow: true},
		{name: "pods that do not run", run: podsThatDoNotRun, process: true},
		{name: "the operator's rules", run: operatorsRules},
		{name: "InfluxDB's Secret", run: influxSecret, slow: true},
		{name: "a crash loop and what it leaves", run: crashLoop, slow: true},
	})
}

func TestLifecycle(t *testing.T) {
	runBeside(t, node.Options{}, []scenario{
		{name: "upgrades", run: upgrades},
		{name: "uninstall", run: uninstall},
		{name: "uninstall in other ways", run: uninstallInOtherWays, slow: true},
		{name: "restore", run: restore},
		{name: "docker", run: docker},
		{name: "Docker events", run: dockerEvents, slow: true, process: true},
		{name: "restore under Docker", run: restoreUnderDocker, slow: true, process: true},
		{name: "a kill under Docker", run: killUnderDocker, slow: true, process: true},
	})
}

func TestSources(t *testing.T) {
	runBeside(t, node.Options{}, []scenario{
		{name: "silent service", run: silentService},
		{name: "bad sources", run: badSources},
		{name: "PromQL", run: promQL, slow: true},
		{name: "histogram", run: histogramSource},
		{name: "slow clients", run: slowClients},
		{name: "InfluxDB answers with 200 MiB", run: behindBadProxy("flood", "500 Internal Server Error")},
		{name: "InfluxDB answers with a login page", run: behindBadProxy("login", "InfluxDB answers 204"), slow: true},
		{name: "buckets without a verdict", run: bucketsWithoutAVerdict, process: true},
		{name: "source that updates every 5 s", run: slowlyUpdatedSource, slow: true, process: true},
	})
}

// TestConfig has an operator set things rightly, wrongly, or in ways that the installers do not lead to.
func TestConfig(t *testing.T) {
	runBeside(t, node.Options{}, []scenario{
		{name: "Hyperpilot's config", run: hyperpilotConfig},
		{name: "a bad config and no good one", run: noGoodConfig},
		{name: "a part cannot start", run: partCannotStart},
		{name: "bad flags", run: badFlags},
		{name: "bad settings at a restart", run: badSettingsAtARestart},
		{name: "a mistyped mode", run: mistypedMode},
		{name: "the namespace is deleted", run: namespaceDeleted, slow: true},
		{name: "helm template", run: templateApplied, slow: true},
		{name: "reload", run: configMapReload},
	})
}

func TestStatusAndDoctor(t *testing.T) {
	runBeside(t, node.Options{}, []scenario{
		{name: "status of a node", run: statusOfANode},
		{name: "status of a fleet", run: statusOfAFleet},
		{name: "status as another user", run: statusAsAnotherUser},
		{name: "doctor on a sound cluster", run: doctorOnASoundCluster},
		{name: "doctor on permissions", run: doctorOnPermissions},
		{name: "doctor on neighbours", run: doctorOnNeighbours},
		{name: "doctor on a read-only agent", run: doctorOnAReadOnlyAgent, slow: true},
		{name: "doctor on a bare node", run: doctorOnABareNode, process: true},
		{name: "status of feedback and problems", run: statusOfFeedbackAndProblems, process: true},
	})
}

func TestCrun(t *testing.T) {
	runBeside(t, node.Options{Crun: true}, []scenario{
		{name: "every QoS class", run: everyQoSClass},
		{name: "crash", run: crash, slow: true},
		{name: "uninstall", run: uninstall, slow: true},
		{name: "restore after a reset", run: restoreAfterAReset, process: true},
	})
}
