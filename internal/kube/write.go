package kube

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
)

// SetLabel sets one of the Node's labels, or removes it if value is nil. It returns the new Node.
func (n *Node) SetLabel(ctx context.Context, key string, value *string) (*corev1.Node, error) {
	patch, err := json.Marshal(map[string]map[string]map[string]*string{"metadata": {"labels": {key: value}}})
	if err != nil {
		return nil, err
	}
	return n.patch(ctx, patch)
}

// SetResource sets an extended resource, or removes it if amount is nil. It returns the new Node.
// The scheduler reads allocatable, which the kubelet copies from capacity only at its next status
// update, so both are written.
func (n *Node) SetResource(ctx context.Context, name corev1.ResourceName, amount *resource.Quantity) (*corev1.Node, error) {
	type list = map[corev1.ResourceName]*resource.Quantity
	patch, err := json.Marshal(map[string]map[string]list{"status": {"capacity": {name: amount}, "allocatable": {name: amount}}})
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
