package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
)

// AgentLabel selects the agents' pods.
const AgentLabel = "app.kubernetes.io/name=gleaner"

// pageSize keeps a page of large objects to a few megabytes.
const pageSize = 100

// Reader decodes JSON into the few fields that its caller declares. The API's own types for all
// that is read would be linked into the agent of every node.
type Reader struct {
	*rest.RESTClient
	timeout time.Duration
}

// NewReader makes no request. Each of them gets timeout.
func NewReader(config *rest.Config, timeout time.Duration) (*Reader, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // Requests are made one after another, which is limit enough.
	client, err := NewClient(config, corev1.SchemeGroupVersion)
	return &Reader{client, timeout}, err
}

// WithTimeout ends a request with an error that reads well.
func WithTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %v", timeout))
}

// Path is that of a resource of a group and version, such as "v1" or "apps/v1". An empty namespace means all.
func Path(groupVersion, namespace, resource string) string {
	path := "/apis/" + groupVersion
	if groupVersion == "v1" {
		path = "/api/v1"
	}
	if namespace != "" {
		path += "/namespaces/" + namespace
	}
	return path + "/" + resource
}

// Decode makes a request.
func Decode[T any](ctx context.Context, r *Reader, request *rest.Request) (object T, err error) {
	ctx, cancel := WithTimeout(ctx, r.timeout)
	defer cancel()
	result := request.SetHeader("Accept", runtime.ContentTypeJSON).Do(ctx)
	if err := result.Error(); err != nil {
		return object, err
	}
	text, _ := result.Raw() // Its error is the one above.
	err = json.Unmarshal(text, &object)
	return object, err
}

// Get reads one object.
func Get[T any](ctx context.Context, r *Reader, path string) (T, error) {
	return Decode[T](ctx, r, r.RESTClient.Get().AbsPath(path))
}

// Each visits what options choose, a page at a time, until visit returns false.
func Each[T any](ctx context.Context, r *Reader, path string, options metav1.ListOptions, visit func(T) bool) error {
	type page struct {
		Metadata metav1.ListMeta
		Items    []T
	}
	// The pager gets each page back without its items. Its EachListItem would ask for a page that is not wanted.
	pages := pager.ListPager{PageSize: pageSize}
	pages.PageFn = func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		next, err := Decode[page](ctx, r, r.Get().AbsPath(path).VersionedParams(&options, metav1.ParameterCodec))
		for _, item := range next.Items {
			if !visit(item) {
				return &metav1.List{}, nil
			}
		}
		return &metav1.List{ListMeta: next.Metadata}, err
	}
	_, _, err := pages.List(ctx, options)
	return err
}

// Any reports whether a label selector chooses anything.
func Any(ctx context.Context, r *Reader, path, selector string) (found bool, err error) {
	err = Each(ctx, r, path, metav1.ListOptions{LabelSelector: selector, Limit: 1}, func(struct{}) bool {
		found = true
		return false
	})
	return found, err
}

// List returns all that options choose.
func List[T any](ctx context.Context, r *Reader, path string, options metav1.ListOptions) (items []T, err error) {
	err = Each(ctx, r, path, options, func(item T) bool {
		items = append(items, item)
		return true
	})
	return items, err
}
