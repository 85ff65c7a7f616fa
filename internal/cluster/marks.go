package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"gleaner.dev/gleaner/internal/kube"
)

// EnabledLabel on a Node says whether it takes more BE pods.
const EnabledLabel = "hyperpilot.io/be-enabled"

// allResources are the extended resources that a Node has because of the agent.
var allResources = append(slices.Clone(OfferNames), AgentResource)

// Marks names what an agent has put on a Node.
func Marks(node *corev1.Node) (marks []string) {
	if _, has := node.Labels[EnabledLabel]; has {
		marks = append(marks, EnabledLabel)
	}
	for _, name := range allResources {
		if _, _, has := amountsOf[int64](node, name); has {
			marks = append(marks, string(name))
		}
	}
	return marks
}

// mark is the state of the label.
type mark struct {
	pace
	// cleared is set once a mark that is switched off has gone. If it comes back, it is not the agent's.
	cleared bool
}

// view returns the Node, or nil. The answer to a write stands in until the watch has caught up.
func (a *Actor) view() *corev1.Node {
	seen := a.node.Object()
	if seen != nil && seen == a.outdated {
		return a.written
	}
	return seen
}

func (a *Actor) write(ctx context.Context, p *pace, what string, patch func(context.Context) (*corev1.Node, error)) {
	err := a.request(ctx, what, func(ctx context.Context) error {
		seen := a.node.Object()
		written, err := patch(ctx)
		if err == nil {
			a.outdated, a.written = seen, written
		}
		return err
	})
	p.tried(a.now(), err) // The request has logged it.
}

func (a *Actor) keepLabel(ctx context.Context, node *corev1.Node, on bool) {
	found, has := node.Labels[EnabledLabel]
	a.label.cleared = !on && (a.label.cleared || !has)
	var want *string
	needed := !a.label.cleared
	if on {
		want = new(strconv.FormatBool(!a.plan.gate.closed))
		needed = found != *want
	}
	if a.label.ready(a.now(), needed, on && a.plan.last.pressed()) {
		a.write(ctx, &a.label.pace, labelling, func(ctx context.Context) (*corev1.Node, error) {
			return a.node.SetLabel(ctx, EnabledLabel, want)
		})
	}
}

// Remove takes the label and the offers off the node. Call it once Run has returned.
// It leaves [AgentResource], which the kubelet would write back.
func (a *Actor) Remove(ctx context.Context) error {
	// The permission may be about to go, so the first attempt does not wait for a fresh view. The
	// second is for a write that the view has missed.
	var err error
	if node := a.view(); node != nil {
		err = strip(ctx, a.node, node, OfferNames)
	}
	if node, unread := a.node.Find(ctx); unread == nil {
		err = strip(ctx, a.node, node, OfferNames)
	}
	if subjectGone(err) {
		return nil
	}
	return err
}

// RemoveOffers takes only the offers off the node. Call it once Run has returned.
func (a *Actor) RemoveOffers(ctx context.Context) error {
	node := a.view()
	if node == nil {
		return nil
	}
	return strip(ctx, a.node, &corev1.Node{Status: node.Status}, OfferNames)
}

// Restore takes the label and the resources off a node that has no agent. If the API server is away,
// the error is [kube.ErrUnreachable].
func Restore(ctx context.Context, config *rest.Config, name string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*requestTimeout)
	defer cancel()
	node, err := kube.NewNode(config, name)
	if err != nil {
		return err
	}
	found, err := node.Find(ctx)
	if err != nil {
		return err
	}
	return strip(ctx, node, found, allResources)
}

// strip sends its requests side by side.
func strip(ctx context.Context, node *kube.Node, found *corev1.Node, resources []corev1.ResourceName) error {
	var requests sync.WaitGroup
	var errs [2]error
	remove := func(i int, what string, patch func() (*corev1.Node, error)) {
		requests.Go(func() {
			if _, err := patch(); err != nil {
				errs[i] = fmt.Errorf("remove the %s: %w", what, err)
			}
		})
	}
	if _, has := found.Labels[EnabledLabel]; has {
		remove(0, "label "+EnabledLabel, func() (*corev1.Node, error) { return node.SetLabel(ctx, EnabledLabel, nil) })
	}
	patch := kube.Resources{}
	hasAny := false
	for _, name := range resources {
		patch[name] = nil
		_, _, has := amountsOf[int64](found, name)
		hasAny = hasAny || has
	}
	if hasAny {
		remove(1, "batch resources", func() (*corev1.Node, error) { return node.SetResources(ctx, patch) })
	}
	requests.Wait()
	return cmp.Or(errs[:]...)
}
