package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"
)

// NamespaceDeleted returns a context that ends once a namespace is being deleted. It watches until ctx
// ends. Without a name, or without the permission to watch, the context never does.
func (n *Node) NamespaceDeleted(ctx context.Context, name string) context.Context {
	if name == "" {
		return context.Background()
	}
	deleted, signal := context.WithCancel(context.Background())
	look := func(object any) {
		if namespace, ok := object.(*corev1.Namespace); ok && namespace.DeletionTimestamp != nil {
			signal()
		}
	}
	byName := fields.OneTermEqualSelector("metadata.name", name)
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(n.core, "namespaces", "", byName),
		ObjectType:    &corev1.Namespace{},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: look, UpdateFunc: func(_, object any) { look(object) }},
	})
	go informer.RunWithContext(ctx)
	return deleted
}
