package doctor

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"gleaner.dev/gleaner/internal/audit"
	"gleaner.dev/gleaner/pkg/podtracker"
)

// mostDryRuns bounds the namespaces that are tried, and the refused workloads that are looked into.
const mostDryRuns = 20

// checkAdmission looks for what refuses pods only once they are rewritten.
func (d *doctor) checkAdmission(ctx context.Context, f *findings) {
	switch {
	case d.optedIn == nil || len(d.optedIn) > 0 && d.rewrites == nil:
		f.add(Skipped, "it is not known where pods are rewritten", "see the placement check")
		return
	case len(d.optedIn) == 0 || !*d.rewrites:
		f.add(OK, "no pod is rewritten", "")
		return
	}
	var byCause folded
	told := map[string]bool{}
	tell := func(namespace, name string, refusal audit.Refusal) {
		told[namespace] = true
		byCause.add(name, warning("BE pods cannot be created. "+refusal.Why, refusal.Fix))
	}
	err := d.eachRefusal(ctx, tell)
	for _, namespace := range d.optedIn[:min(len(d.optedIn), mostDryRuns)] {
		if told[namespace] {
			continue
		}
		refusal, byRewrite := audit.TryRewrite(ctx, d.api, namespace, samplePod())
		if byRewrite {
			tell(namespace, "namespace "+namespace, refusal)
		}
	}
	byCause.addTo(f, "in")
	if err != nil {
		f.unread("list Events"+d.inScope(), err)
	}
	f.otherwise("nothing was found that refuses rewritten pods")
}

// eachRefusal visits the workloads whose pods are still refused for the rewrite, going by their controllers' Events.
func (d *doctor) eachRefusal(ctx context.Context, visit func(namespace, name string, refusal audit.Refusal)) error {
	events, err := audit.ReadEvents(ctx, d.api, d.scope, "reason="+audit.FailedCreate)
	seen := map[types.UID]bool{}
	for _, event := range events {
		about := event.InvolvedObject
		if seen[about.UID] || len(seen) == mostDryRuns || !slices.Contains(d.optedIn, about.Namespace) {
			continue
		}
		seen[about.UID] = true
		template, err := audit.TemplateOf(ctx, d.api, about)
		if err != nil { // Events outlast their workloads.
			continue
		}
		refusal, byRewrite := audit.RefusedForRewrite(ctx, d.api, about.Namespace, template, event.Message)
		if byRewrite && !refusal.Over {
			visit(about.Namespace, about.Kind+" "+about.Namespace+"/"+about.Name, refusal)
		}
	}
	return err
}

// samplePod is a BE pod that common policies take: its requests equal its limits, and it meets the restricted
// Pod Security Standard.
func samplePod() *corev1.PodTemplateSpec {
	amounts := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("500m"),
		corev1.ResourceMemory: resource.MustParse("512Mi"),
	}
	return &corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{podtracker.ClassLabel: string(podtracker.BE)}},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name:      "main",
			Image:     "busybox:1.37",
			Resources: corev1.ResourceRequirements{Requests: amounts, Limits: amounts},
			SecurityContext: &corev1.SecurityContext{
				RunAsNonRoot:             new(true),
				AllowPrivilegeEscalation: new(false),
				Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
		}}},
	}
}
