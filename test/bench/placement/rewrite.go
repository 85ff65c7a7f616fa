package placement

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/rig"
)

// The namespaces.
const plain, optedIn, plainRanged, optedInRanged = "plain", "opted-in", "plain-ranged", "opted-in-ranged"

const batches, pairsInABatch = 7, 60

// SetUp installs Gleaner with the rewrite, and makes the namespaces.
func SetUp(r *rig.Rig) {
	r.DeployFrom("placement.yaml")
	for _, name := range []string{plain, optedIn, plainRanged, optedInRanged} {
		r.Kube("create", "namespace", name)
	}
	for _, name := range []string{plainRanged, optedInRanged} {
		const limitRange = "---\n{apiVersion: v1, kind: LimitRange, metadata: {name: least}, " +
			"spec: {limits: [{type: Container, min: {cpu: 10m, memory: 16Mi}}]}}"
		_, err := r.Kubectl(r.Ctx, limitRange,
			"-n", name, "create", "-f", "-")
		r.Must(err)
	}
	r.OptIn(optedIn)
	r.OptIn(optedInRanged)
}

// Creation is the time that the API server takes to create a kind of pod. Each value is the median of a batch.
type Creation struct {
	Name  string          `json:"name"`
	Plain []time.Duration `json:"plain"`
	// Added is of the differences within pairs.
	Added []time.Duration `json:"added"`
}

// TimeCreations creates the same pod with and without the rewrite, by turns. No scheduler takes the pods.
func TimeCreations(r *rig.Rig) (all []Creation) {
	for _, c := range []struct {
		name           string
		containers     int
		plain, optedIn string
	}{
		{"one container", 1, plain, optedIn},
		{"four containers", 4, plain, optedIn},
		{"one container, under a LimitRange's minimum", 1, plainRanged, optedInRanged},
	} {
		spec := rig.NewPod("timed").BE().CPU(500, 1000).Memory(units.GiB, units.GiB)
		spec.Spec.SchedulerName, spec.Spec.AutomountServiceAccountToken = "none", nil
		for _, name := range []string{"b", "c", "d"}[:c.containers-1] {
			container := corev1.Container{Name: name, Image: "none", Resources: spec.Main().Resources}
			spec.Spec.Containers = append(spec.Spec.Containers, container)
		}
		create := func(namespace string) time.Duration {
			spec.Namespace = namespace
			began := time.Now()
			pod, err := r.Client.CoreV1().Pods(namespace).Create(r.Ctx, spec.Pod, metav1.CreateOptions{})
			took := time.Since(began)
			r.Must(err)
			rewritten := len(pod.Annotations) > 0
			r.Must(rig.Want(rewritten == (namespace == c.optedIn), "in %s the pod has %v", namespace, pod.Annotations))
			r.Must(r.Client.CoreV1().Pods(namespace).Delete(r.Ctx, pod.Name, metav1.DeleteOptions{}))
			time.Sleep(10 * time.Millisecond) // The controllers' answer to one pod must not fall on the next.
			return took
		}
		result := Creation{Name: c.name}
		for range batches {
			var without, added []time.Duration
			for i := range pairsInABatch {
				without = append(without, create(c.plain))
				added = append(added, create(c.optedIn)-without[i])
			}
			result.Plain, result.Added = append(result.Plain, median(without)), append(result.Added, median(added))
		}
		r.Logf("%+v", result)
		all = append(all, result)
	}
	return all
}

func median(values []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}
