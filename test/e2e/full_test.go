//go:build full

package e2e

import (
	"testing"

	"gleaner.dev/gleaner/test/node"
)

func init() { full = true }

func TestOldContainerd(t *testing.T) {
	runOn(t, oldContainerd, node.Options{Kind: node.Namespace, OldContainerd: true}, scenarios)
}

func TestOldKernel(t *testing.T) {
	runOn(t, oldKernel, node.Options{Kind: node.Virtual, OldKernel: true}, scenarios)
}

func TestOldKubernetes(t *testing.T) {
	runOn(t, oldKubernetes, node.Options{Kind: node.Virtual, OldKernel: true, Kubernetes: node.Kubernetes134}, scenarios)
}

func TestCrunUnderSystemd(t *testing.T) {
	runOn(t, virtual, node.Options{Kind: node.Virtual, Crun: true}, crunScenarios())
}

func TestAlwaysPullImages(t *testing.T) {
	runOn(t, namespace, node.Options{Kind: node.Namespace, Kubernetes: node.Kubernetes137, AlwaysPullImages: true}, []scenario{
		{name: "the init container", run: initContainerIsPulledToo, slow: namespace},
	})
}
