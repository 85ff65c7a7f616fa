package fleet

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
)

const pageTimeout = 30 * time.Second

// EachPod visits the pods that options choose, a page at a time. An empty namespace means all.
func (f *Fleet) EachPod(ctx context.Context, namespace string, options metav1.ListOptions, visit func(*corev1.Pod)) error {
	return each(ctx, f.core, "pods", namespace, options, visit)
}

// EachNode visits the nodes that options choose, a page at a time.
func (f *Fleet) EachNode(ctx context.Context, options metav1.ListOptions, visit func(*corev1.Node)) error {
	return each(ctx, f.core, "nodes", "", options, visit)
}

func each[T runtime.Object](ctx context.Context, client cache.Getter, resource, namespace string, options metav1.ListOptions, visit func(T)) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		ctx, cancel := context.WithTimeout(ctx, pageTimeout)
		defer cancel()
		return client.Get().Namespace(namespace).Resource(resource).VersionedParams(&options, metav1.ParameterCodec).Do(ctx).Get()
	})
	pages.PageBufferSize = 1
	err := pages.EachListItem(ctx, options, func(object runtime.Object) error {
		if item, ok := object.(T); ok {
			visit(item)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("list %s: %w", resource, err)
	}
	return nil
}
