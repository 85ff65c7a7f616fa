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
