package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/rig"
)

func spreadRespectsTheOwner(r *rig.Rig) {
	const (
		term     = "{topologyKey: zone, labelSelector: {matchLabels: {a: b}}}"
		nodeTerm = "{matchExpressions: [{key: pool, operator: Exists}]}"
		byZone   = "topologySpreadConstraints: [{topologyKey: zone, maxSkew: 2, whenUnsatisfiable: DoNotSchedule, " +
			"labelSelector: {}}]"
	)
	rewritingNamespace(r, "preferring")
	byNode := strings.Replace(byZone, "zone", corev1.LabelHostname, 1)
	for spec, spreads := range map[string]bool{
		byZone: true,
		byNode: false,
		strings.Replace(byNode, "DoNotSchedule", "ScheduleAnyway",
			1): false,
		"affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" + nodeTerm +
			"]}}}": true,
		"affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: " + nodeTerm +
			"}]}}": true,
		"affinity: {podAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: " + term +
			"}]}}": false,
		"affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: " +
			term + "}]}}": true,
	} {
		written := rewriteCase{spec: spec + ", " + plainJob}.pod(r)
		pod, err := tryPod(r, "preferring", written)
		r.Must(err)
		own, got := written.Spec.TopologySpreadConstraints, pod.Spec.TopologySpreadConstraints
		expect(r, requestsOf(pod) == plainJobMoved && (len(got) > len(own)) == spreads,
			"with %s it has %q, and spreads by %v", spec, requestsOf(pod), got)
		expect(r, equality.Semantic.DeepEqual(got[:len(own)], own) &&
			equality.Semantic.DeepEqual(pod.Spec.Affinity, written.Spec.Affinity), "%s has become %v", spec, pod.Spec)
	}
}

// placedPodsSpread has the real scheduler choose among Nodes without a kubelet. Three have equal offers, and services
// that request different shares of them. The fourth is empty, and offers nothing.
func placedPodsSpread(r *rig.Rig) {
	const pods, even, tolerance = 15, 5, 1
	rewritingNamespace(r, "spread")
	teamNamespace(r, "services")
	create := func(spec rig.Spec) {
		r.Eventually("a pod is made", func() error {
			_, err := r.Client.CoreV1().Pods(spec.Namespace).Create(r.Ctx, spec.Pod, metav1.CreateOptions{})
			return err
		})
	}
	for i, requested := range []units.Millicores{4000, 4800, 5600, 0} {
		name := fmt.Sprint("spread-", i)
		has := corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("8"), corev1.ResourceMemory: resource.MustParse("32Gi"),
			corev1.ResourcePods: resource.MustParse("110"),
		}
		if requested > 0 {
			has[batchCPU], has[batchMemory], has[podtracker.BatchPods] = resource.MustParse("4000"), resource.MustParse("16Gi"),
				resource.MustParse("90")
		}
		_, err := r.Client.CoreV1().Nodes().Create(r.Ctx, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"pool": "spread", corev1.LabelHostname: name}},
			Status:     corev1.NodeStatus{Capacity: has, Allocatable: has},
		}, metav1.CreateOptions{})
		r.Must(err)
		r.Cleanup(func() { r.Kube("delete", "node", name) })
		if requested > 0 {
			service := rig.NewPod("service").CPU(requested, 0).Memory(units.Bytes(requested)*4*units.MiB, 0).With(in("services"))
			service.Spec.NodeName = name
			create(service)
		}
	}
	inPool := func(s rig.Spec) {
		s.Spec.NodeSelector = map[string]string{"pool": "spread"}
		s.Spec.TerminationGracePeriodSeconds = new(int64(0))
	}
	batch := func() rig.Spec {
		return rig.NewPod("batch").BE().CPU(200, 0).Memory(256*units.MiB, 0).With(in("spread")).With(inPool)
	}
	removeAll := func(namespace string) {
		r.Kube("-n", namespace, "delete", "jobs", "--all")
		r.Kube("-n", namespace, "delete", "pods", "--all", "--force")
	}
	r.Cleanup(func() { removeAll("services") })

	for kind, start := range map[string]func(){
		"one Job": func() { r.Job("spread", "all", pods, batch()) },
		"a Job that prefers open nodes": func() {
			r.Job("spread", "open", pods, batch().With(preferring(beEnabled, corev1.NodeSelectorOpNotIn, "false")))
		},
		"single-pod Jobs": func() {
			for i := range pods {
				r.Job("spread", fmt.Sprint("single-", i), 1, batch())
			}
		},
		"bare pods": func() {
			for range pods {
				create(batch())
			}
		},
	} {
		start()
		landed := awaitScheduled(r, "spread", pods)
		r.Logf("%s: %v", kind, landed)
		counts := slices.Collect(maps.Values(landed))
		expect(r, len(counts) == 3 && slices.Max(counts) <= even+tolerance && slices.Min(counts) >= even-tolerance,
			"%s: they landed %v", kind, landed)
		if kind == "one Job" {
			// The next service goes to the least requested node, as it would without the Job, and must not find all of that
			// there.
			r.Kube("cordon", "spread-3")
			create(rig.NewPod("next").CPU(500, 0).With(in("services")).With(inPool))
			services := awaitScheduled(r, "services", 4)
			expect(r, services["spread-0"] == 2 && landed["spread-0"] <= even+tolerance,
				"the services are on %v, and the Job on %v", services, landed)
			r.Kube("uncordon", "spread-3")
		}
		removeAll("spread")
	}

	r.Job("spread", "choosy", pods,
		batch().With(preferring(corev1.LabelHostname, corev1.NodeSelectorOpIn, "spread-1", "spread-2")))
	landed := awaitScheduled(r, "spread", pods)
	expect(r, landed["spread-0"] == 0 && min(landed["spread-1"], landed["spread-2"]) >= pods/2-tolerance,
		"a Job that prefers two nodes landed %v", landed)
	removeAll("spread")
}

func preferring(label string, operator corev1.NodeSelectorOperator, values ...string) func(rig.Spec) {
	term := corev1.NodeSelectorTerm{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: label, Operator: operator, Values: values}},
	}
	return func(s rig.Spec) {
		s.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 1, Preference: term}},
		}}
	}
}

// awaitScheduled returns the count of a namespace's pods on each node.
func awaitScheduled(r *rig.Rig, namespace string, want int) (landed map[string]int) {
	r.Eventually(fmt.Sprint(want, " pods in ", namespace, " have a node"), func() error {
		pods := r.PodsIn(namespace, corev1.PodPending)
		landed = map[string]int{}
		for _, pod := range pods {
			landed[pod.Spec.NodeName]++
		}
		return rig.Want(len(pods) == want && landed[""] == 0, "they are on %v", landed)
	})
	return landed
}
