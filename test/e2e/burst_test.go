package e2e

import (
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/rig"
)

// burstOnAFleet has Nodes without a kubelet, and leaves them and their pods behind.
func burstOnAFleet(r *rig.Rig) {
	const nodes, burst, excess = 1000, 10_000, 100
	installRewrite(r)
	r.Kube("create", "namespace", "burst")
	r.OptIn("burst")
	// Each has room for 6 to 14 pods, by its CPU or by its memory, and for none by ordinary requests.
	offers := make([]corev1.ResourceList, nodes)
	inParallel(r, nodes, func(i int) error {
		cpu, memory := int64(6+2*(i%5)), int64(50)
		if i%2 == 0 {
			cpu, memory = memory, cpu
		}
		offers[i] = corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("100Mi"),
			corev1.ResourcePods:  resource.MustParse("110"),
			batchCPU:             *resource.NewQuantity(cpu*500+499, resource.DecimalSI),
			batchMemory:          rig.Quantity(units.Bytes(memory)*units.GiB + units.MiB),
			podtracker.BatchPods: resource.MustParse("100"),
		}
		name := fmt.Sprint("fleet-", i)
		_, err := r.Client.CoreV1().Nodes().Create(r.Ctx, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"fleet": "true", corev1.LabelHostname: name}},
			Status:     corev1.NodeStatus{Capacity: offers[i], Allocatable: offers[i]},
		}, metav1.CreateOptions{})
		return err
	})

	began := time.Now()
	inParallel(r, burst+excess, func(int) error {
		spec := rig.NewPod("job").BE().CPU(500, 1000).Memory(units.GiB, 0).With(in("burst"))
		spec.Spec.NodeSelector = map[string]string{"fleet": "true"}
		_, err := r.Client.CoreV1().Pods("burst").Create(r.Ctx, spec.Pod, metav1.CreateOptions{})
		return err
	})
	created := time.Since(began)
	r.Within(15*time.Minute, "the scheduler has turned down all pods that are left", func() error {
		time.Sleep(2 * time.Second)
		left, err := r.Client.CoreV1().Pods("burst").List(r.Ctx,
			metav1.ListOptions{FieldSelector: "spec.nodeName=", Limit: excess + 1})
		r.Must(err)
		for _, pod := range left.Items {
			if len(pod.Status.Conditions) == 0 {
				return rig.Want(false, "it has not tried %s", pod.Name)
			}
		}
		return rig.Want(len(left.Items) == excess, "%d or more are left", len(left.Items))
	})
	r.Logf("%d pods were created in %v, and %d placed in %v", burst+excess, created.Round(time.Second), burst,
		time.Since(began).Round(time.Second))

	asked := map[string]map[corev1.ResourceName]int64{}
	for _, pod := range r.PodsIn("burst", corev1.PodPending) {
		if asked[pod.Spec.NodeName] == nil {
			asked[pod.Spec.NodeName] = map[corev1.ResourceName]int64{}
		}
		for name, amount := range pod.Spec.Containers[0].Resources.Requests {
			asked[pod.Spec.NodeName][name] += amount.Value()
		}
	}
	for i, offer := range offers {
		for _, name := range []corev1.ResourceName{batchCPU, batchMemory} {
			got, offered := asked[fmt.Sprint("fleet-", i)][name], offer[name]
			expect(r, got > 0 && got <= offered.Value(),
				"node %d offers %v of %s, and its pods ask for %d", i, &offered, name, got)
		}
	}
}

// inParallel calls do with each number below count.
func inParallel(r *rig.Rig, count int, do func(i int) error) {
	const workers = 8
	var working sync.WaitGroup
	for first := range workers {
		working.Go(func() {
			for i := first; i < count; i += workers {
				if err := do(i); err != nil {
					r.Errorf("%v", err)
					return
				}
			}
		})
	}
	working.Wait()
}
