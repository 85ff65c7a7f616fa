//go:build full

package e2e

import (
	"testing"

	"gleaner.dev/gleaner/test/node"
)

// Only a full run boots the nodes of this file, since all their scenarios are slow.

func TestPlacementUnderLoad(t *testing.T) {
	runAlone(t, node.Options{Kubernetes: node.Kubernetes137}, []scenario{
		{name: "services want the room back", run: roomGoesBack},
		{name: "what the report counts", run: reportCounts},
		{name: "PIDs", run: placedPodsGoForPIDs},
	})
}

// TestFleet keeps the API server and the scheduler busy.
func TestFleet(t *testing.T) {
	runAlone(t, node.Options{Kind: node.ControlPlane}, []scenario{
		{name: "a burst", run: burstOnAFleet},
	})
}

// TestOldKernel has Linux 6.1 under Kubernetes 1.37, where the agent does without the idle class.
func TestOldKernel(t *testing.T) {
	runAlone(t, node.Options{Kind: node.Virtual, OldKernel: true}, []scenario{
		{name: "admission growth and cut", run: admissionGrowthAndCut},
		{name: "idle weight", run: idleWeightIsNotMisread, process: true},
		{name: "disk: pulled in use", run: diskIsPulledInUse, process: true},
	})
}

// TestOldKubernetes has Linux 6.1 under Kubernetes 1.34, where the idle class is used and shows a weight of 0.
func TestOldKubernetes(t *testing.T) {
	runAlone(t, node.Options{Kind: node.Virtual, OldKernel: true, Kubernetes: node.Kubernetes134}, []scenario{
		{name: "kubelet restart", run: kubeletRestart},
		{name: "resize", run: resize},
		{name: "kubelet upgrade", run: kubeletUpgrade, process: true},
	})
}

// TestCrunUnderSystemd has a container's processes in a child of its cgroup.
func TestCrunUnderSystemd(t *testing.T) {
	runAlone(t, node.Options{Kind: node.Virtual, Crun: true}, []scenario{
		{name: "use above the minimum", run: usesMoreThanTheMinimum},
		{name: "overwritten values", run: overwrittenValues},
		{name: "daemon-reload", run: daemonReload},
		{name: "uninstall and daemon-reload", run: uninstallAndDaemonReload},
		{name: "restore after a reset", run: restoreAfterAReset, process: true},
	})
}

// TestKueue runs deploy/examples/kueue against Kueue itself. Its first run builds Kueue, which takes some minutes.
func TestKueue(t *testing.T) {
	runBeside(t, node.Options{Kubernetes: node.Kubernetes137}, []scenario{
		{name: "without the recipe", run: kueueWithoutTheRecipe},
		{name: "Jobs and plain pods", run: kueueAdmitsBothKinds},
		{name: "a deadline", run: kueueMeetsADeadline},
	})
}

func TestDist(t *testing.T) {
	runBeside(t, node.Options{}, []scenario{
		{name: "make dist", run: distributed},
		{name: "a clone", run: cloned},
		{name: "another module", run: anotherModule},
	})
}

// TestOldContainerd has the scenarios that call the runtime.
func TestOldContainerd(t *testing.T) {
	runBeside(t, node.Options{OldContainerd: true}, []scenario{
		{name: "every QoS class", run: everyQoSClass},
		{name: "resize", run: resize},
		{name: "uninstall", run: uninstall},
		{name: "containerd events", run: containerdEvents, process: true},
		{name: "runtime outage", run: runtimeOutage, process: true},
		{name: "a kill", run: killedWorkerLeaves, process: true},
	})
}

func TestAlwaysPullImages(t *testing.T) {
	runBeside(t, node.Options{Kind: node.ControlPlane, AlwaysPullImages: true}, []scenario{
		{name: "the init container", run: initContainerIsPulledToo},
	})
}
