package e2e

import (
	"testing"

	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

func TestPlacement(t *testing.T) {
	runOn(t, namespace, node.Options{Kind: node.Namespace, MutatingPolicy: "v1beta1"}, []scenario{
		{name: "the rewrite", run: theRewrite, always: namespace},
	})
}

func installPlacement(r *rig.Rig, args ...string) {
	helmInstall(r, r.Manifest("chart"), append([]string{"--set=placement.enabled=true"}, args...)...)
}
