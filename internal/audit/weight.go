package audit

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/excerpt"
	"gleaner.dev/gleaner/pkg/podtracker"
)

const (
	// QoSLabel, on a pod or its namespace, tells the rewrite to make the pod BestEffort in spite of a risk, or never to.
	QoSLabel = "gleaner.dev/best-effort-qos"
	// borrowsWeight is the rewrite's reason for leaving a pod outside that class. An object's name may follow it.
	borrowsWeight = "gleaner.dev/borrows-weight"

	vouch = "try such a pod with the label " + QoSLabel + `: "true". ` +
		"If it is created and starts, give its namespace that label"
)

// weightReasons has the words for each reason in deploy/chart/templates/rewrite/_qos.tpl.
// NAME stands for the object's name.
var weightReasons = map[string]struct{ why, fix string }{
	"ValidatingAdmissionPolicy":      {"the ValidatingAdmissionPolicy NAME might refuse it in that class", vouch},
	"ValidatingWebhookConfiguration": {"the validating webhook NAME might refuse it in that class", vouch},
	"MutatingWebhookConfiguration": {
		"the mutating webhook NAME is called again after the rewrite, and might make it invalid in that class",
		vouch,
	},
	"OpenShift": {"OpenShift might refuse the init container that it would need", vouch},
	"PrivateImage": {
		"it would need an init container from the agent's image, which takes a pull secret",
		"give that secret to the pod's service account. Then " + vouch,
	},
	"OptedOut": {"it or its namespace has the label " + QoSLabel + "=false", "take that label off"},
	"QuotaScope": {
		"a ResourceQuota of its namespace counts pods by their QoS class",
		"take the scope BestEffort or NotBestEffort off that quota",
	},
	"QuotaDemand": {
		"a ResourceQuota of its namespace names a request or a limit that it lacks",
		"give that to each of its containers",
	},
	"OwnRequest":    {"it requests CPU or memory beside a batch resource", "set that request to 0"},
	"PodLevelLimit": {"it has a limit for the whole pod", "give its containers the limits instead"},
	"RuntimeClass": {
		"its RuntimeClass may enforce limits only on the whole pod, which that class does not allow",
		"run it without a RuntimeClass, if you can",
	},
	"LimitRange": {
		"a LimitRange of its namespace demands a request, or a limit on every container",
		"keep only the defaults in that LimitRange, and a max for the type Pod",
	},
}

// BorrowsWeight reports whether a placed pod is outside the BestEffort QoS class, where it competes with the
// weight of services. The reason is a sentence without its subject.
func BorrowsWeight(pod *corev1.Pod) (why, fix string, borrows bool) {
	if Finished(pod) || pod.Status.QOSClass == "" || pod.Status.QOSClass == corev1.PodQOSBestEffort || !Placed(pod) {
		return "", "", false
	}
	reason, name, _ := strings.Cut(pod.Annotations[borrowsWeight], " ")
	words, known := weightReasons[reason]
	switch {
	case known:
		why = strings.Replace(words.why, "NAME", strconv.Quote(excerpt.Of(name)), 1)
		fix = words.fix
	case !Rewritten(pod):
		why = "it asks for batch resources by hand, and has a request or a limit"
		fix = "have it rewritten, in a namespace labelled " + ReclaimLabel + "=true"
	default:
		why = "the rewrite that made it is older than this Gleaner, or is not the one for this Kubernetes"
		fix = "run `helm upgrade` again, or apply deploy/placement.yaml, and create the pod anew. " +
			"That takes Kubernetes 1.34 or later"
	}
	const harm = "borrows CPU weight from services, and can delay them. "
	return harm + "It is not in the BestEffort QoS class, because " + why, fix, true
}

// InitIsStuck reports whether a pod waits for the init container that the rewrite has added.
func InitIsStuck(pod *corev1.Pod) (why, fix string, stuck bool) {
	for _, c := range pod.Status.InitContainerStatuses {
		if waiting := c.State.Waiting; c.Name == podtracker.QoSContainer && waiting != nil && waiting.Message != "" {
			why = "the init container that Gleaner's rewrite adds cannot start from the image " +
				strconv.Quote(c.Image) + ": " + waiting.Reason
			fix = "have the operator give the policy gleaner-placement the agents' own image, " +
				"which every pod must be able to use. " +
				"Or label the namespace " + QoSLabel + "=false. Then create the pod anew"
			return why, fix, true
		}
	}
	return "", "", false
}
