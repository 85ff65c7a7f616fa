package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/component-helpers/resource"

	"gleaner.dev/gleaner/test/rig"
)

// randomPods makes specs with any mix of requests, limits and kinds of container. Many of them have a mistake.
type randomPods struct{ *rand.Rand }

func (g randomPods) oneOf(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g randomPods) resources() string {
	if g.IntN(4) == 0 {
		return "resources: {}"
	}
	return fmt.Sprintf("resources: {requests: {%s %s}, limits: {%s %s}}",
		g.oneOf("", "", "cpu: '0',", "cpu: 50m,", "cpu: 333m,", "cpu: 1,"),
		g.oneOf("", "", "memory: '0'", "memory: 10M", "memory: 0.1Gi", "memory: 1Gi"),
		g.oneOf("", "", "cpu: 500m,", "cpu: 1,", "cpu: 4,"),
		g.oneOf("", "", "memory: 512Mi", "memory: 1Gi", "memory: 4Gi"))
}

func (g randomPods) spec() string {
	container := func(name, fields string) string { return "{name: " + name + ", " + fields + g.resources() + "}, " }
	sidecar := container("s", "restartPolicy: Always, ")
	podLevel := g.oneOf("", "", g.resources()+", ")
	// Kubernetes 1.34 takes a pod whose own resources are empty for BestEffort, whatever its containers request.
	if !strings.Contains(podLevel, "cpu") && !strings.Contains(podLevel, "memory") {
		podLevel = ""
	}
	return podLevel +
		"initContainers: [" + g.oneOf("", "", "", sidecar, container("i", ""), sidecar+container("i", "")) + "], " +
		"containers: [" + container("a", "") + g.oneOf("", "", container("b", "")) + "]"
}

// randomPodsGetTheSameVerdict looks for the cases that verdictCases lacks.
func randomPodsGetTheSameVerdict(r *rig.Rig) {
	const podsForEachRule = 200
	rewritingNamespace(r, "random")
	rules := []string{
		"", noBestEffortPod, onlyBestEffortPods,
		quotaRule("hard: {requests.cpu: 99}"), quotaRule("hard: {requests.memory: 99Gi}, scopes: [NotBestEffort]"),
		quotaRule("hard: {limits.memory: 2Gi}"),
		rangeRule("{type: Container, max: {memory: 1Gi}}"),
		rangeRule("{type: Container, default: {cpu: 500m, memory: 512Mi}}"),
		rangeRule("{type: Container, default: {cpu: 500m}, min: {memory: 10M}}"),
		rangeRule("{type: Container, maxLimitRequestRatio: {cpu: 3}}"),
		rangeRule("{type: Pod, min: {cpu: 100m}}"), rangeRule("{type: Pod, max: {cpu: 1200m}}"),
		rangeRule("{type: Pod, maxLimitRequestRatio: {memory: 4}}"),
	}
	namespaces := ruledNamespaces(r, "random", rules...)
	pods := randomPods{rand.New(rand.NewPCG(1, 2))}
	for _, rule := range rules {
		admitted := 0
		for range podsForEachRule {
			spec := pods.spec()
			written := rewriteCase{spec: spec}.pod(r)
			ordinary, ordinaryErr := tryPod(r, namespaces[rule], optedOut(written))
			placed, err := tryPod(r, namespaces[rule], written)
			expect(r, (err == nil) == (ordinaryErr == nil),
				"under {%s}, {%s} gets %v, and without the rewrite %v", rule, spec, err, ordinaryErr)
			if err == nil && ordinaryErr == nil {
				admitted++
				// A pod that requests no memory at its own level has no room for the byte that keeps its QoS class.
				if strings.Contains(rule, "BestEffort") && requestsNoMemory(written) && requestsOf(placed) == "" {
					continue
				}
				faults := faultsOfTheMove(ordinary, placed, rule == "")
				expect(r, len(faults) == 0,
					"under {%s}, {%s} has %q: %s", rule, spec, requestsOf(placed), strings.Join(faults, "; "))
			}
		}
		expect(r, admitted > 0 && admitted < podsForEachRule,
			"under {%s}, %d of %d pods are admitted", rule, admitted, podsForEachRule)
	}
}

func requestsNoMemory(pod *corev1.Pod) bool {
	if pod.Spec.Resources == nil {
		return false
	}
	memory, stated := pod.Spec.Resources.Requests[corev1.ResourceMemory]
	return stated && memory.IsZero()
}

// faultsOfTheMove holds a placed pod against the same one without the rewrite.
func faultsOfTheMove(ordinary, placed *corev1.Pod, spendsNothing bool) (faults []string) {
	before := resource.PodRequests(ordinary, resource.PodResourcesOptions{})
	after := resource.PodRequests(placed, resource.PodResourcesOptions{})
	// Each container's memory is rounded up to a byte.
	rounding := int64(len(placed.Spec.Containers) + len(placed.Spec.InitContainers))
	for _, c := range []struct {
		name             corev1.ResourceName
		was, left, batch int64
		rounding         int64
	}{
		{corev1.ResourceCPU, before.Cpu().MilliValue(), after.Cpu().MilliValue(), after.Name(batchCPU, "").Value(), 0},
		{
			corev1.ResourceMemory, before.Memory().Value(), after.Memory().Value(),
			after.Name(batchMemory, "").Value(), rounding,
		},
	} {
		if c.batch == 0 || c.was > 0 && (c.batch < c.was || c.batch > c.was+c.rounding) {
			faults = append(faults,
				fmt.Sprintf("its request of %d for %s became %d of the batch resource", c.was, c.name, c.batch))
		}
		if spendsNothing && c.left > 0 {
			faults = append(faults, fmt.Sprintf("it still requests %d of %s", c.left, c.name))
		}
	}
	reason := placed.Annotations[borrowsWeight]
	if placed.Status.QOSClass != corev1.PodQOSBestEffort && reason == "" ||
		spendsNothing && reason != "" && reason != "PodLevelLimit" {
		faults = append(faults, fmt.Sprintf("it is %s, for the reason %q", placed.Status.QOSClass, reason))
	}
	if !equality.Semantic.DeepEqual(withoutTheRewrite(ordinary).Containers, withoutTheRewrite(placed).Containers) {
		faults = append(faults, "more than its requests changed")
	}
	return faults
}
