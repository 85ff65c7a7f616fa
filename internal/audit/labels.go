package audit

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/pkg/podtracker"
)

// Mistake is something that was set in vain.
type Mistake struct {
	// About is empty for the agents' config.
	About corev1.ObjectReference
	// Detail names the object.
	Detail, Fix string
	created     time.Time
}

// Workload is an owner of pods, within its namespace.
type Workload struct{ Kind, Name string }

// between holds the kind of owner that a workload puts between itself and its pods. It names that
// owner after itself, with one more part.
var between = map[string]string{"Deployment": "ReplicaSet", "Rollout": "ReplicaSet", "CronJob": "Job"}

// Owns reports whether the workload is an owner, or has made it.
func (w Workload) Owns(owner podtracker.Owner) bool {
	if kind, ok := between[w.Kind]; ok && owner.Kind == kind {
		suffix, named := strings.CutPrefix(owner.Name, w.Name+"-")
		return named && !strings.Contains(suffix, "-")
	}
	return w.Name != "" && owner.Kind == w.Kind && owner.Name == w.Name
}

// labelled is the little that is read of a Namespace or a workload.
type labelled struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		Template    template
		JobTemplate struct{ Spec struct{ Template template } }
	}
}

type template struct {
	Metadata struct{ Labels map[string]string }
	Spec     struct{ PriorityClassName string }
}

type kind struct{ groupVersion, name, fix string }

func (k kind) resource() string { return strings.ToLower(k.name) + "s" }

const (
	toTemplate    = "move the label to spec.template.metadata.labels"
	toJobTemplate = "move the label to spec.jobTemplate.spec.template.metadata.labels"
)

var (
	namespaceKind = kind{
		"v1", "Namespace",
		"put the label on each pod's template, or have the operator add the namespace to the bestEffort rules",
	}
	workloadKinds = []kind{
		{"apps/v1", "Deployment", toTemplate},
		{"apps/v1", "StatefulSet", toTemplate},
		{"apps/v1", "DaemonSet", toTemplate},
		{"batch/v1", "Job", toTemplate + ", and create the Job again"},
		{"batch/v1", "CronJob", toJobTemplate},
	}
)

// Labels finds the class labels that do not reach the pods, in one namespace or in all. The newest come first.
// It passes over one whose pods get that class from the rules. What it cannot read does not keep it from the rest.
func Labels(ctx context.Context, api *kube.Reader, namespace string, rules podtracker.Rules) ([]Mistake, error) {
	var found []Mistake
	var failed error
	withLabel := metav1.ListOptions{LabelSelector: podtracker.ClassLabel}
	for _, k := range append([]kind{namespaceKind}, workloadKinds...) {
		judge := func(object labelled) bool {
			if mistake, made := k.judge(object, rules); made {
				found = append(found, mistake)
			}
			return true
		}
		var err error
		if k == namespaceKind && namespace != "" { // Rights in a namespace include reading it, but not listing it.
			var own labelled
			own, err = kube.Get[labelled](ctx, api, "/api/v1/namespaces/"+namespace)
			judge(own)
		} else {
			err = kube.Each(ctx, api, kube.Path(k.groupVersion, namespace, k.resource()), withLabel, judge)
		}
		if err != nil && failed == nil {
			failed = fmt.Errorf("list %s: %w", k.resource(), err)
		}
	}
	slices.SortStableFunc(found, func(a, b Mistake) int { return b.created.Compare(a.created) })
	return found, failed
}

func (k kind) judge(object labelled, rules podtracker.Rules) (Mistake, bool) {
	meta := object.Metadata
	name := meta.Namespace + "/" + meta.Name
	pods := object.Spec.Template
	switch k.name {
	case "CronJob":
		pods = object.Spec.JobTemplate.Spec.Template
	case "Namespace": // Its Event goes inside it, where its owner can read that.
		meta.Namespace = meta.Name
		name = meta.Name
	}
	meant := podtracker.Rules{}.Describe(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: meta.Labels}})
	got := rules.Describe(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: meta.Namespace, Labels: pods.Metadata.Labels,
			OwnerReferences: []metav1.OwnerReference{{Kind: k.name, Controller: new(true)}},
		},
		Spec: corev1.PodSpec{PriorityClassName: pods.Spec.PriorityClassName},
	})
	label := podtracker.ClassLabel + "=" + meta.Labels[podtracker.ClassLabel]
	mistake := Mistake{
		About: corev1.ObjectReference{
			APIVersion: k.groupVersion, Kind: k.name, Namespace: meta.Namespace, Name: meta.Name, UID: meta.UID,
		},
		Detail: fmt.Sprintf("%s %s has the label %s, which counts only on a pod", k.name, name, label),
		Fix:    k.fix, created: meta.CreationTimestamp.Time,
	}
	if owner := metav1.GetControllerOfNoCopy(&meta); owner != nil && owner.Kind == "CronJob" {
		mistake.Fix = "in CronJob " + owner.Name + ", " + toJobTemplate
	}
	return mistake, meant.Rule == podtracker.ByLabel && got.Class != meant.Class && meta.DeletionTimestamp == nil
}

// UnknownClass words the mistake of a pod whose rule is [podtracker.UnknownLabel].
func UnknownClass(pod *corev1.Pod) string {
	return fmt.Sprintf("its label %s=%s names no class", podtracker.ClassLabel, pod.Labels[podtracker.ClassLabel])
}

// UnknownClassFix mends it.
const UnknownClassFix = "set the label to BE or HP"
