package tools

import "testing"

func TestKubernetesIsBuiltWithThePublishedModulesOfItsTree(t *testing.T) {
	const requirements = `module k8s.io/kubernetes

require (
	example.com/other v0.0.0
	k8s.io/api v0.0.0
	k8s.io/klog/v2 v2.140.0
	k8s.io/kms v0.0.0 // indirect
	k8s.io/utils v0.0.0-20260210185600-b8788abfbbc2
)

replace (
	k8s.io/api => ./staging/src/k8s.io/api
)
`
	const want = `module kubernetes

go 1.26.0

require k8s.io/kubernetes v1.37.2

replace k8s.io/api => k8s.io/api v0.37.2
replace k8s.io/kms => k8s.io/kms v0.37.2
`
	got := kubernetesSource{version: "1.37.2"}.goMod("1.26.0", requirements)
	if got != want {
		t.Errorf("got:\n%s", got)
	}
}
