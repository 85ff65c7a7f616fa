package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

const requestTimeout = 10 * time.Second

// ErrUnreachable marks a failure that may pass by itself.
var ErrUnreachable = errors.New("the API server does not answer")

// Node is the agent's own Node.
type Node struct {
	name    string
	config  *rest.Config
	core    *rest.RESTClient
	store   cache.Store
	changed chan struct{}
}

// NewNode makes no request.
func NewNode(config *rest.Config, name string) (*Node, error) {
	core, err := NewClient(config, corev1.SchemeGroupVersion)
	return &Node{name: name, config: config, core: core, changed: make(chan struct{}, 1)}, err
}

// Check returns the Node, after trying each request that the agent needs.
func (n *Node) Check(ctx context.Context) (*corev1.Node, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	node, err := n.Find(ctx)
	if err != nil {
		return nil, err
	}
	for _, need := range []struct{ resource, field string }{{"nodes", "metadata.name"}, {"pods", "spec.nodeName"}} {
		source := cache.NewListWatchFromClient(n.core, need.resource, "", fields.OneTermEqualSelector(need.field, n.name))
		// Version "0" is answered from the server's cache, and not by a scan of all pods in etcd.
		if verb, err := TryWatch(ctx, source, "0"); err != nil {
			return nil, explain(err, verb, need.resource)
		}
	}
	return node, nil
}

// Find asks the API server for the Node. Its error says what to do.
func (n *Node) Find(ctx context.Context) (*corev1.Node, error) {
	node, err := n.get(ctx)
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("the cluster has no node %q: set --node-name to a name from `kubectl get nodes`", n.name)
	} else if err != nil {
		return nil, explain(err, "get", "nodes")
	}
	return node, nil
}

func (n *Node) get(ctx context.Context) (*corev1.Node, error) {
	var node corev1.Node
	return &node, n.core.Get().Resource("nodes").Name(n.name).Do(ctx).Into(&node)
}

func explain(err error, verb, resource string) error {
	switch {
	case apierrors.IsForbidden(err):
		const fix = "grant it as the ClusterRole in deploy/daemonset.yaml does"
		return fmt.Errorf("no permission to %s %s: %s (%w)", verb, resource, fix, err)
	case apierrors.IsUnauthorized(err):
		const fix = "check the service account or --kubeconfig"
		return fmt.Errorf("the API server does not accept the credentials: %s (%w)", fix, err)
	}
	return fmt.Errorf("%w: %w", ErrUnreachable, err)
}

// Watch follows the Node until ctx ends. It returns once it has it.
func (n *Node) Watch(ctx context.Context, log *slog.Logger) error {
	source := cache.NewListWatchFromClient(n.core, "nodes", "", fields.OneTermEqualSelector("metadata.name", n.name))
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: ReportOutages(source, "nodes", log),
		ObjectType:    &corev1.Node{},
		Handler: cache.ResourceEventHandlerFuncs{UpdateFunc: func(_, _ any) {
			select {
			case n.changed <- struct{}{}:
			default:
			}
		}},
		Transform: func(object any) (any, error) {
			if node, ok := object.(*corev1.Node); ok {
				strip(node)
			}
			return object, nil
		},
	})
	n.store = store
	go informer.RunWithContext(ctx)
	if !cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		return context.Cause(ctx)
	}
	return nil
}

func strip(node *corev1.Node) {
	node.ManagedFields, node.Annotations = nil, nil
	node.Status = corev1.NodeStatus{
		Capacity: node.Status.Capacity, Allocatable: node.Status.Allocatable,
		NodeInfo: corev1.NodeSystemInfo{KubeletVersion: node.Status.NodeInfo.KubeletVersion},
	}
}

// Object returns the Node as last seen, or nil if it is gone. Of its status it has only the
// resources and the kubelet's version. Call Watch first, and do not change the result.
func (n *Node) Object() *corev1.Node {
	object, _, _ := n.store.GetByKey(n.name) // A store in memory has no errors.
	node, _ := object.(*corev1.Node)
	return node
}

// Changed tells one reader that Object has changed.
func (n *Node) Changed() <-chan struct{} { return n.changed }

// Label returns the value of a label, and whether the Node is known. Call Watch first.
func (n *Node) Label(key string) (string, bool) {
	node := n.Object()
	if node == nil {
		return "", false
	}
	return node.Labels[key], true
}

// KubeletVersion returns what the Node last reported, or "" if it is gone. Call Watch first.
func (n *Node) KubeletVersion() string {
	if object := n.Object(); object != nil {
		return object.Status.NodeInfo.KubeletVersion
	}
	return ""
}

// SetLabel sets one of the Node's labels, or removes it if value is nil. It returns the new Node.
func (n *Node) SetLabel(ctx context.Context, key string, value *string) (*corev1.Node, error) {
	patch, err := json.Marshal(map[string]map[string]map[string]*string{"metadata": {"labels": {key: value}}})
	if err != nil {
		return nil, err
	}
	return n.patch(ctx, patch)
}

// Resources holds amounts of extended resources. A nil one removes its resource.
type Resources map[corev1.ResourceName]*resource.Quantity

// SetResources returns the new Node. The scheduler reads allocatable, which the kubelet copies from
// capacity only at its next status update, so both are written.
func (n *Node) SetResources(ctx context.Context, amounts Resources) (*corev1.Node, error) {
	patch, err := json.Marshal(map[string]map[string]Resources{"status": {"capacity": amounts, "allocatable": amounts}})
	if err != nil {
		return nil, err
	}
	return n.patch(ctx, patch, "status")
}

func (n *Node) patch(ctx context.Context, patch []byte, subresource ...string) (*corev1.Node, error) {
	var node corev1.Node
	err := n.core.Patch(types.MergePatchType).Resource("nodes").Name(n.name).SubResource(subresource...).
		Param("fieldManager", "gleaner").MaxRetries(0).Body(patch).Do(ctx).Into(&node)
	if err != nil {
		return nil, err
	}
	strip(&node)
	return &node, nil
}
