package kube

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
)

// Stop deletes the DaemonSet, and reports whether its last pod had gone when ctx ended.
func (d DaemonSet) Stop(ctx context.Context, config *rest.Config) (gone bool, err error) {
	apps, err := NewClient(config, appsv1.SchemeGroupVersion)
	if err != nil {
		return false, err
	}
	send := func(request *rest.Request) error {
		return request.Namespace(d.Namespace).Resource("daemonsets").Name(d.Name).Do(ctx).Error()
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
