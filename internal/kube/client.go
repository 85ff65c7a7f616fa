package kube

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// codecs serves every client: each scheme would take memory of its own.
var codecs = sync.OnceValue(func() runtime.NegotiatedSerializer {
	scheme := runtime.NewScheme()
	utilruntime.Must(errors.Join(corev1.AddToScheme(scheme), appsv1.AddToScheme(scheme)))
	return serializer.NewCodecFactory(scheme).WithoutConversion()
})

// NewClient returns a protobuf client for the core or the apps group.
func NewClient(config *rest.Config, group schema.GroupVersion) (*rest.RESTClient, error) {
	config = rest.CopyConfig(config)
	config.GroupVersion = &group
	config.APIPath = "/apis"
	if group.Group == "" {
		config.APIPath = "/api"
	}
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	config.NegotiatedSerializer = codecs()
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("make a client for the API server: %w", err)
	}
	return client, nil
}

// ReportOutages wraps source so that losing the watch, and getting it back, is logged once each.
func ReportOutages(source *cache.ListWatch, resource string, log *slog.Logger) *cache.ListWatch {
	var lost atomic.Bool
	return &cache.ListWatch{
		ListWithContextFunc: source.ListWithContext,
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			w, err := source.WatchWithContext(ctx, options)
			switch {
			case err == nil && lost.Swap(false):
				log.Info("the API server is back", "watch", resource)
			case apierrors.IsInvalid(err) || apierrors.IsBadRequest(err):
				// An older server turns down a streamed list, and the informer lists instead.
			case err != nil && ctx.Err() == nil && !lost.Swap(true):
				log.Warn("cannot watch the API server; going on from the last known state",
					"watch", resource, "error", err)
			}
			return w, err
		},
	}
}

// TryWatch lists from a resource version and watches, and says which of the two failed.
// An informer would retry a refusal in silence.
func TryWatch(ctx context.Context, source *cache.ListWatch, from string) (verb string, err error) {
	list, err := source.ListWithContext(ctx, metav1.ListOptions{ResourceVersion: from, Limit: 1})
	if err != nil {
		return "list", err
	}
	version, _ := meta.NewAccessor().ResourceVersion(list) // Without one, the watch starts from now.
	watch, err := source.WatchWithContext(ctx, metav1.ListOptions{ResourceVersion: version})
	if err == nil {
		watch.Stop()
	}
	return "watch", err
}
