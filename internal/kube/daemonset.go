package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// DaemonSet names the agent's own DaemonSet. The zero value means that it has none.
type DaemonSet struct {
	Namespace, Name string
	UID             types.UID
	// Profile is the one that the DaemonSet had when it made the agent's pod, if that is known.
	Profile string
}

// The chart names its profile to each agent in this environment variable, and on the DaemonSet in this annotation.
const (
	ProfileVariable   = "GLEANER_PROFILE"
	profileAnnotation = "gleaner.dev/profile"
)

// profiles is in the order of growing access to the node.
var profiles = []string{"read-only", "no-socket", "full"}

// hasLessAccess is false if either profile is unknown.
func hasLessAccess(profile, than string) bool {
	access := slices.Index(profiles, profile)
	return access >= 0 && access < slices.Index(profiles, than)
}

// ExpectsSuccessor reports whether another agent pod is to take this node over, and why or why not.
// When the API server does not answer, one is expected: holding on does the service no harm.
func (n *Node) ExpectsSuccessor(ctx context.Context, own DaemonSet) (bool, string) {
	if own.Name == "" {
		return false, "the agent does not run in a DaemonSet"
	}
	apps, err := NewClient(n.config, appsv1.SchemeGroupVersion)
	var set appsv1.DaemonSet
	if err == nil {
		err = apps.Get().Namespace(own.Namespace).Resource("daemonsets").Name(own.Name).Do(ctx).Into(&set)
	}
	switch {
	case apierrors.IsNotFound(err), err == nil && (set.UID != own.UID || set.DeletionTimestamp != nil):
		return false, "the DaemonSet was deleted"
	case apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err):
		return false, "the agent may no longer read its DaemonSet"
	case err != nil:
		return true, fmt.Sprintf("the DaemonSet cannot be read: %v", err)
	case hasLessAccess(set.Annotations[profileAnnotation], own.Profile):
		next := set.Annotations[profileAnnotation]
		return false, "the next agent has the profile " + next + ", and could not undo this one's changes"
	}
	node, err := n.get(ctx)
	switch {
	case apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err):
		return false, "the node is gone, or the agent may no longer read it"
	case err == nil && !selects(&set.Spec.Template.Spec, node):
		return false, "the DaemonSet no longer selects this node"
	}
	return true, "the DaemonSet will start another agent"
}

func selects(spec *corev1.PodSpec, node *corev1.Node) bool {
	matches, err := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: *spec}).Match(node)
	if err == nil && !matches {
		return false
	}
	// A taint that the pod does not tolerate keeps a successor away. The DaemonSet controller adds
	// tolerations for Kubernetes' own taints.
	return !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		repels := taint.Effect != corev1.TaintEffectPreferNoSchedule
		builtIn := strings.HasPrefix(taint.Key, "node.kubernetes.io/")
		tolerates := func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Background(), &taint, true) }
		return repels && !builtIn && !slices.ContainsFunc(spec.Tolerations, tolerates)
	})
}

// ErrNotHelms means that a DaemonSet was not installed by Helm, and so is not being uninstalled by it.
var ErrNotHelms = errors.New("the DaemonSet belongs to no Helm release")

// Stop deletes a DaemonSet of Helm's, and reports whether its last pod had gone when ctx ended.
func (d DaemonSet) Stop(ctx context.Context, config *rest.Config) (gone bool, err error) {
	apps, err := NewClient(config, appsv1.SchemeGroupVersion)
	if err != nil {
		return false, err
	}
	send := func(request *rest.Request) error {
		return request.Namespace(d.Namespace).Resource("daemonsets").Name(d.Name).Do(ctx).Error()
	}
	var set appsv1.DaemonSet
	err = apps.Get().Namespace(d.Namespace).Resource("daemonsets").Name(d.Name).Do(ctx).Into(&set)
	switch {
	case apierrors.IsNotFound(err):
		return true, nil
	case err != nil:
		return false, fmt.Errorf("read the DaemonSet %s/%s: %w", d.Namespace, d.Name, err)
	case set.Annotations["meta.helm.sh/release-name"] == "":
		return false, ErrNotHelms
	}
	// Deleted in the foreground, a DaemonSet outlasts its pods.
	foreground := metav1.DeletePropagationForeground
	err = send(apps.Delete().Body(&metav1.DeleteOptions{PropagationPolicy: &foreground}))
	if err != nil && !apierrors.IsNotFound(err) {
		return false, fmt.Errorf("delete the DaemonSet %s/%s: %w", d.Namespace, d.Name, err)
	}
	err = wait.PollUntilContextCancel(ctx, 500*time.Millisecond, true, func(context.Context) (bool, error) {
		return apierrors.IsNotFound(send(apps.Get())), nil
	})
	return err == nil, nil
}
