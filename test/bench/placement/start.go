package placement

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/rig"
)

const startPairs = 9

// Starts is the time from a placed pod's creation until it runs.
type Starts struct {
	Burstable []time.Duration `json:"burstable"`
	// Added is what the BestEffort class adds to that, pair by pair.
	Added []time.Duration `json:"added"`
}

// TimeStarts starts the same pod in either QoS class, by turns.
func TimeStarts(r *rig.Rig) (starts Starts) {
	start := func(bestEffort string, want corev1.PodQOSClass) time.Duration {
		spec := rig.NewPod("started").BE().CPU(100, 500).Memory(64*units.MiB, 64*units.MiB)
		spec.Namespace, spec.Labels["gleaner.dev/best-effort-qos"] = optedIn, bestEffort
		began := time.Now()
		pod := r.Start(spec)
		took := time.Since(began)
		r.Must(rig.Want(pod.Object().Status.QOSClass == want, "the pod is %s", pod.Object().Status.QOSClass))
		r.Remove(pod)
		return took
	}
	for i := range startPairs {
		starts.Burstable = append(starts.Burstable, start("false", corev1.PodQOSBurstable))
		starts.Added = append(starts.Added, start("true", corev1.PodQOSBestEffort)-starts.Burstable[i])
	}
	r.Logf("%+v", starts)
	return starts
}
