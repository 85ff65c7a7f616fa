package cgroups_test

import (
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/cgroups"
)

func Example() {
	tree, err := cgroups.Open("testdata/v2") // On a node, /sys/fs/cgroup.
	if err != nil {
		log.Fatal(err)
	}
	pod := tree.Pod(cgroups.PodRef{ID: "1234", QoS: corev1.PodQOSBurstable})
	defer pod.Close()
	bandwidth, err := pod.Bandwidth()
	fmt.Println(tree.Version, tree.Driver, bandwidth, err)
	// Output: v2 cgroupfs 50ms/100ms <nil>
}
