package explain

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"gleaner.dev/gleaner/internal/audit"
	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/pkg/podtracker"
)

// Subject is a pod, a Job or a Deployment.
type Subject audit.Workload

// kinds holds kubectl's spellings, and what a controller adds to its own name for a pod's.
var kinds = map[string]struct {
	spellings            []string
	groupVersion, suffix string
}{
	"Pod": {[]string{"pod", "pods", "po"}, "v1", ``},
	"Job": {[]string{"job", "jobs", "job.batch", "jobs.batch"}, "batch/v1", `(-\d+)?-[a-z0-9]{5}`},
	"Deployment": {
		[]string{"deployment", "deployments", "deploy", "deployment.apps", "deployments.apps"},
		"apps/v1", `-[a-z0-9]+-[a-z0-9]{5}`,
	},
}

// ParseSubject takes NAME, KIND/NAME, or the two as words.
func ParseSubject(words ...string) (Subject, error) {
	kind, name, hasKind := strings.Cut(strings.Join(words, "/"), "/")
	if !hasKind {
		kind, name = "pod", kind
	}
	for s := range kinds {
		if slices.Contains(kinds[s].spellings, strings.ToLower(kind)) && len(validation.IsDNS1123Subdomain(name)) == 0 {
			return Subject{s, name}, nil
		}
	}
	const format = "%.200q is none of POD, job/NAME and deployment/NAME. Give the namespace with -n"
	return Subject{}, fmt.Errorf(format, strings.Join(words, " "))
}

func (s Subject) String() string { return strings.ToLower(s.Kind) + "/" + s.Name }

// podNames matches the names of the subject's pods, which is all that an Event keeps of one that is gone.
func (s Subject) podNames() *regexp.Regexp {
	return regexp.MustCompile("^" + regexp.QuoteMeta(s.Name) + kinds[s.Kind].suffix + "$")
}

type workload struct {
	Spec struct {
		Selector *metav1.LabelSelector
		Suspend  bool
		Template corev1.PodTemplateSpec
	}
	Status struct{ Conditions []metav1.Condition }
}

// readSubject reports whether it exists.
func (x *explainer) readSubject(ctx context.Context) (found bool, err error) {
	resource := strings.ToLower(x.Subject.Kind) + "s/" + x.Subject.Name
	path := kube.Path(kinds[x.Subject.Kind].groupVersion, x.Namespace, resource)
	if x.Subject.Kind == "Pod" {
		var pod corev1.Pod
		pod, err = kube.Get[corev1.Pod](ctx, x.API, path)
		if err == nil {
			x.pods = []corev1.Pod{pod}
		}
	} else {
		var w workload
		w, err = kube.Get[workload](ctx, x.API, path)
		if err == nil {
			err = x.readWorkload(ctx, w)
		}
	}
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}

func (x *explainer) readWorkload(ctx context.Context, w workload) error {
	x.template = &w.Spec.Template
	selector, err := metav1.LabelSelectorAsSelector(w.Spec.Selector)
	if err != nil {
		return err
	}
	options := metav1.ListOptions{LabelSelector: selector.String()}
	x.pods, err = kube.List[corev1.Pod](ctx, x.API, kube.Path("v1", x.Namespace, "pods"), options)
	if err != nil {
		return err
	}
	newestFirst := func(a, b corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) }
	slices.SortStableFunc(x.pods, newestFirst)
	if len(x.pods) == 0 {
		x.add("", State, x.Subject.String()+" has no pod", "")
		pod := podtracker.Rules{}.Describe(&corev1.Pod{ObjectMeta: w.Spec.Template.ObjectMeta})
		if pod.ClassIsFixed() {
			x.add("", Class, describeClass(pod.Class, pod.Rule), "")
		}
	}
	if w.Spec.Suspend {
		x.add("", Pending, "the Job is suspended", "set spec.suspend to false, or wait for the queue that manages it")
	}
	const seePods = "see how its pods ended"
	for _, c := range w.Status.Conditions {
		switch {
		case c.Status != metav1.ConditionTrue:
		case c.Type == "Failed" && c.Reason == "BackoffLimitExceeded":
			x.add("", Failed, c.Message, sentences(seePods, recovery{owner: "Job"}.surviveKills()))
		case c.Type == "Failed" && c.Reason == "DeadlineExceeded":
			x.add("", Failed, c.Message, "give the Job a longer deadline: best-effort work is slow on a busy node")
		case c.Type == "Failed":
			x.add("", Failed, c.Message, seePods)
		}
	}
	return nil
}
