package podtracker

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
)

// Start follows the pods in the background until ctx ends, and returns once the first complete list
// is in. Where [Tracker.Run] keeps trying, Start returns the error of an API server that refuses,
// or cannot be reached. Later outages are ridden out, and logged.
func (t *Tracker) Start(ctx context.Context) error {
	first, err := t.source.ListWithContext(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return fmt.Errorf("list pods: %w", err)
	}
	trial := metav1.ListOptions{}
	if list, ok := first.(*corev1.PodList); ok {
		trial.ResourceVersion = list.ResourceVersion
	}
	watch, err := t.source.WatchWithContext(ctx, trial)
	if err != nil {
		return fmt.Errorf("watch pods: %w", err)
	}
	watch.Stop()
	go t.Run(ctx)
	return t.WaitForSync(ctx)
}

// Load reads the pods once, page by page, and follows nothing. It needs only to list pods.
func (t *Tracker) Load(ctx context.Context) error {
	err := pager.New(t.source.ListWithContext).EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		if pod, ok := item.(*corev1.Pod); ok {
			t.replace(nil, t.cachedOf(pod))
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("list pods: %w", err)
	}
	return nil
}
