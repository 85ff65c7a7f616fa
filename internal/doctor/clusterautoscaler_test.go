package doctor

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestClusterAutoscalersFlags(t *testing.T) {
	const balance, ignore = "--balance-similar-node-groups", " --balancing-ignore-label=hyperpilot.io/be-enabled"
	const buys, offers, label, nothing = "buy nodes", "batch resources are equal", "differ in the label", "[]"
	for _, c := range []struct {
		flags  string
		offers bool
		want   string
	}{
		{"", true, nothing},
		{"--expendable-pods-priority-cutoff=-999999", true, nothing},
		{"--expendable-pods-priority-cutoff=-1000000", true, buys},
		{"-expendable-pods-priority-cutoff -2147483648 --v=4", true, buys},
		{"--expendable-pods-priority-cutoff=$(CUTOFF)", true, buys},
		{"--expendable-pods-priority-cutoff=-2000000", false, nothing},
		{balance, true, offers},
		{balance + " --v=4", true, offers},
		{balance + "=true" + ignore, true, offers},
		{balance + "=false", true, nothing},
		{balance + " --balancing-label 'pool'", true, nothing},
		{balance, false, label},
		{balance + ignore, false, nothing},
	} {
		d := &doctor{nodes: func() ([]node, error) { return nil, nil }}
		d.config.Cluster.NodeLabel = true
		d.config.Cluster.BatchCPU = c.offers
		container := corev1.Container{
			Command: []string{"sh", "-c", "./cluster-autoscaler " + c.flags},
			Env:     []corev1.EnvVar{{Name: "CUTOFF", Value: "-5000000"}},
		}
		var f findings
		d.judgeClusterAutoscaler(&f, "it", commandLineOf(container))
		if !strings.Contains(fmt.Sprint(f), c.want) {
			t.Errorf("%+v: got %v", c, f)
		}
	}
}

func TestClusterAutoscalerIsKnownByItsImage(t *testing.T) {
	for image, want := range map[string]bool{
		"mirror:5000/autoscaling/cluster-autoscaler:v1.36.1": true,
		"cluster-autoscaler-arm64@sha256:0a":                 true,
		"openshift/cluster-autoscaler-operator":              false,
		"cpa/cluster-proportional-autoscaler":                false,
	} {
		if got := isClusterAutoscaler(corev1.Container{Image: image}); got != want {
			t.Errorf("%s: got %t", image, got)
		}
	}
}
