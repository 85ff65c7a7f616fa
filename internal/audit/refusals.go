package audit

import (
	"context"
	"encoding/json"
	"maps"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/pkg/podtracker"
)

// FailedCreate is the reason of a controller's Event about a pod that the API server has refused.
const FailedCreate = "FailedCreate"

// Exemption is a match condition by which a validating policy or webhook passes over placed pods.
// It is no loophole for a service: a pod that asks for batch memory is best-effort, and can be killed.
const Exemption = "!(object.spec.containers + object.spec.?initContainers.orValue([]))" +
	".exists(c, c.?resources.?limits[?'" + string(podtracker.BatchMemory) + "'].orValue('0') != '0')"

// MissingClassFix is for a cluster that has the rewrite, but not its PriorityClass.
const MissingClassFix = "apply the chart or deploy/placement.yaml again, which creates the class"

var (
	// validator finds the name of the policy or webhook in the API server's refusal.
	validator = regexp.MustCompile(`ValidatingAdmissionPolicy '[^']+'|admission webhook "[^"]+" denied`)
	// rewrittenFields finds the words by which a refusal may name something that the rewrite changes.
	rewrittenFields = regexp.MustCompile(
		`(?i)requests?\b|limits?\b|resource|cpu|memory|priority|qos|guaranteed|gleaner\.dev`)
	// deniedRequest is in every such refusal, and is not about a pod's requests.
	deniedRequest = regexp.MustCompile(`^.*? denied (the )?request`)
)

// Refusal is that of a pod, for what the rewrite has made of it.
type Refusal struct {
	// Why is a sentence that names the rewrite.
	Why, Fix string
	// Over is set if the API server takes the pod by now.
	Over bool
}

// RefusedForRewrite reports whether the rewrite is why the API server has refused the pods of a template, with that
// message. Call it for a namespace that is opted in. It tries the template where the caller may, and else goes by
// the message.
func RefusedForRewrite(
	ctx context.Context, api *kube.Reader, namespace string, template *corev1.PodTemplateSpec, message string,
) (Refusal, bool) {
	if !ForRewrite(template) {
		return Refusal{}, false
	}
	answer := tryPod(ctx, api, namespace, template)
	if by := refuser(message); by != "" && by == refuser(answer) {
		return refusalBy(by, "refuses"), passes(tryPod(ctx, api, namespace, withOptOut(template)))
	}
	refusal, byRewrite := judgeMessage(message)
	refusal.Over = answer == ""
	return refusal, byRewrite
}

// judgeMessage reports whether a refusal names something that the rewrite changes.
func judgeMessage(message string) (Refusal, bool) {
	switch by := refuser(message); {
	case by != "":
		cause := deniedRequest.ReplaceAllString(message, "")
		return refusalBy(by, "probably refuses"), rewrittenFields.MatchString(cause)
	case strings.Contains(message, "no PriorityClass with name "+podtracker.PlacedPriorityClass):
		return Refusal{
			Why: "That class comes with Gleaner's placement, and the cluster lacks it.",
			Fix: "have the operator " + MissingClassFix,
		}, true
	case strings.Contains(message, "exceeded quota") && strings.Contains(message, "gleaner.dev/batch-"):
		return Refusal{
			Why: "Gleaner's rewrite has turned the pod's requests into these batch resources.",
			Fix: "wait until other placed pods end, or have the quota raised. " +
				"To run it on ordinary capacity, " + OptOut,
		}, true
	}
	return Refusal{}, false
}

// TryRewrite reports whether a policy or webhook refuses a template's pods only when they are rewritten.
// It reports false if the caller may not create pods.
func TryRewrite(
	ctx context.Context, api *kube.Reader, namespace string, template *corev1.PodTemplateSpec,
) (Refusal, bool) {
	by := refuser(tryPod(ctx, api, namespace, template))
	return refusalBy(by, "refuses"), by != "" && passes(tryPod(ctx, api, namespace, withOptOut(template)))
}

// passes reports whether an answer shows that a pod got past all policies and webhooks. Quotas come after those.
func passes(answer string) bool {
	refusedByQuota := refuser(answer) == "" && strings.Contains(answer, " quota: ")
	return answer == "" || refusedByQuota
}

func refuser(message string) string {
	return strings.TrimSuffix(validator.FindString(message), " denied")
}

func refusalBy(by, verb string) Refusal {
	return Refusal{
		Why: "The " + by + " " + verb + " what Gleaner's rewrite makes of the pod, " +
			"and not the pod as it was written: " +
			"the rewrite sets its CPU and memory requests to 0, " +
			"changes its priority class and its QoS class, and may add an init container.",
		Fix: "have the operator exempt placed pods, by adding {name: not-placed, expression: \"" + Exemption + "\"} " +
			"to its matchConditions. Or, to run on ordinary capacity, " + OptOut,
	}
}

func withOptOut(template *corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
	changed := template.DeepCopy()
	changed.Labels = map[string]string{}
	maps.Copy(changed.Labels, template.Labels)
	changed.Labels[ReclaimLabel] = "false"
	return changed
}

// tryPod returns the API server's refusal of a pod, or "". It is a dry run, which stores nothing.
func tryPod(ctx context.Context, api *kube.Reader, namespace string, template *corev1.PodTemplateSpec) string {
	body, err := json.Marshal(corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName: "gleaner-dry-run-", Labels: template.Labels, Annotations: template.Annotations,
		},
		Spec: template.Spec,
	})
	if err != nil {
		return err.Error()
	}
	request := api.Post().AbsPath(kube.Path("v1", namespace, "pods")).Param("dryRun", metav1.DryRunAll)
	request.SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body)
	_, err = kube.Decode[struct{}](ctx, api, request)
	if err != nil {
		return err.Error()
	}
	return ""
}

// TemplateOf reads the pod template of a controller's object, such as a Job or a ReplicaSet.
func TemplateOf(ctx context.Context, api *kube.Reader, of corev1.ObjectReference) (*corev1.PodTemplateSpec, error) {
	type controller struct {
		Spec struct{ Template corev1.PodTemplateSpec }
	}
	path := kube.Path(of.APIVersion, of.Namespace, strings.ToLower(of.Kind)+"s/"+of.Name)
	object, err := kube.Get[controller](ctx, api, path)
	return &object.Spec.Template, err
}
