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

func TestCrunUnderSystemd(t *testing.T) {
	runOn(t, virtual, node.Options{Kind: node.Virtual, Crun: true}, crunScenarios())
}
