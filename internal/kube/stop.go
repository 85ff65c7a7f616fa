package kube

import (
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
)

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
	switch err := apps.Get().Namespace(d.Namespace).Resource("daemonsets").Name(d.Name).Do(ctx).Into(&set); {
	case apierrors.IsNotFound(err):
		return true, nil
	case err != nil:
		return false, fmt.Errorf("read the DaemonSet %s/%s: %w", d.Namespace, d.Name, err)
	case set.Annotations["meta.helm.sh/release-name"] == "":
		return false, ErrNotHelms
	}
	// Deleted in the foreground, a DaemonSet outlasts its pods.
	foreground := metav1.DeletePropagationForeground
	if err := send(apps.Delete().Body(&metav1.DeleteOptions{PropagationPolicy: &foreground})); err != nil && !apierrors.IsNotFound(err) {
		return false, fmt.Errorf("delete the DaemonSet %s/%s: %w", d.Namespace, d.Name, err)
	}
	err = wait.PollUntilContextCancel(ctx, 500*time.Millisecond, true, func(context.Context) (bool, error) {
		return apierrors.IsNotFound(send(apps.Get())), nil
	})
	return err == nil, nil
}
