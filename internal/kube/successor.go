package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// DaemonSet names the agent's own DaemonSet. The zero value means that it has none.
type DaemonSet struct {
	Namespace, Name string
	UID             types.UID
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
	if matches, err := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: *spec}).Match(node); err == nil && !matches {
		return false
	}
	// A taint that the pod does not tolerate keeps a successor away. The DaemonSet controller adds
	// tolerations for Kubernetes' own taints.
	return !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && !strings.HasPrefix(taint.Key, "node.kubernetes.io/") &&
			!slices.ContainsFunc(spec.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Background(), &taint, true) })
	})
}
