package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"

	"gleaner.dev/gleaner/internal/excerpt"
	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/pkg/stats"
)

const (
	portName    = "http"
	defaultPort = 9753
	// atOnce bounds the port-forwards that are open at one time.
	atOnce = 16
)

var (
	// ErrNoAgents says that a namespace holds no agent's pod. ErrElsewhere comes with it if another one does, and
	// ErrHidden if the caller may not look.
	ErrNoAgents  = errors.New("no agent")
	ErrElsewhere = errors.New("-n names the agents' namespace")
	ErrHidden    = errors.New("you may not look in the others")
	// ErrCrashing says that an agent ends, and is restarted.
	ErrCrashing = errors.New("the agent crash-loops")
)

// Fleet is the agents in one namespace of a cluster.
type Fleet struct {
	config    *rest.Config
	core      *rest.RESTClient
	namespace string
	timeout   time.Duration
}

// New makes no request. Each agent gets timeout to answer.
func New(config *rest.Config, namespace string, timeout time.Duration) (*Fleet, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // Pages are asked for one after another, which is limit enough.
	core, err := kube.NewClient(config, corev1.SchemeGroupVersion)
	return &Fleet{config: config, core: core, namespace: namespace, timeout: timeout}, err
}

// Answer is one node's status, or why there is none.
type Answer struct {
	Node string `json:"node"`
	// Pod is empty if the node has no agent.
	Pod    string        `json:"pod,omitempty"`
	Status *stats.Status `json:"status,omitempty"`
	Error  string        `json:"error,omitempty"`
	// Cause is the error behind Error, if the node has an agent.
	Cause error `json:"-"`
}

// Ask returns the full status of one node.
func (f *Fleet) Ask(ctx context.Context, node string) (*stats.Status, error) {
	agents, err := f.agents(ctx, node)
	if errors.Is(err, ErrNoAgents) && !errors.Is(err, ErrElsewhere) && !errors.Is(err, ErrHidden) {
		const format = "node %q has %w in namespace %q: check the name with `kubectl get nodes`, and -n"
		return nil, fmt.Errorf(format, node, ErrNoAgents, f.namespace)
	} else if err != nil {
		return nil, err
	}
	answer := f.askNode(ctx, node, agents[node], Full)
	if answer.Status == nil {
		return nil, fmt.Errorf("pod %s/%s: %w", f.namespace, answer.Pod, answer.Cause)
	}
	return answer.Status, nil
}

// AskAll returns a brief answer for each node that a label selector chooses, sorted by name. Without
// a selector it does not need permission to list nodes, but then misses those that have no agent.
func (f *Fleet) AskAll(ctx context.Context, selector string) ([]Answer, error) {
	agents, err := f.agents(ctx, "")
	if err != nil {
		return nil, err
	}
	chosen := map[string][]*corev1.Pod{}
	if selector == "" {
		maps.Copy(chosen, agents)
	}
	err = f.EachNode(ctx, metav1.ListOptions{LabelSelector: selector}, func(node *corev1.Node) {
		chosen[node.Name] = agents[node.Name]
	})
	if err != nil && (selector != "" || !apierrors.IsForbidden(err)) {
		return nil, err
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("no node matches %.200q", selector)
	}

	answers := make([]Answer, len(chosen))
	slots := make(chan struct{}, atOnce)
	var asking sync.WaitGroup
	for i, node := range slices.Sorted(maps.Keys(chosen)) {
		slots <- struct{}{}
		asking.Go(func() {
			answers[i] = f.askNode(ctx, node, chosen[node], Brief)
			<-slots
		})
	}
	asking.Wait()
	return answers, ctx.Err()
}

// agents returns the agents' pods by node. An empty node means all.
func (f *Fleet) agents(ctx context.Context, node string) (map[string][]*corev1.Pod, error) {
	options := metav1.ListOptions{LabelSelector: kube.AgentLabel}
	if node != "" {
		options.FieldSelector = "spec.nodeName=" + node
	}
	agents := map[string][]*corev1.Pod{}
	err := f.EachPod(ctx, f.namespace, options, func(pod *corev1.Pod) {
		if pod.Spec.NodeName != "" {
			agents[pod.Spec.NodeName] = append(agents[pod.Spec.NodeName], pod)
		}
	})
	if err != nil || len(agents) > 0 {
		return agents, err
	}
	none := fmt.Errorf("%w in namespace %q", ErrNoAgents, f.namespace)
	var elsewhere string
	err = f.EachPod(ctx, "", options, func(pod *corev1.Pod) { elsewhere = pod.Namespace })
	switch {
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("%w, and %w; -n names the agents' namespace, not your pods'", none, ErrHidden)
	case elsewhere != "" && elsewhere != f.namespace:
		return nil, fmt.Errorf("%w: %w, which is %s", none, ErrElsewhere, elsewhere)
	}
	return nil, fmt.Errorf("%w: install Gleaner, or name its namespace with -n", none)
}

// askNode tries the oldest pod first: during an upgrade a node has two, and the new one waits.
func (f *Fleet) askNode(ctx context.Context, node string, pods []*corev1.Pod, detail Detail) Answer {
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	answer := Answer{Node: node, Error: "no agent runs on this node"}
	for _, pod := range pods {
		status, err := f.askPod(ctx, pod, detail)
		if err == nil {
			return Answer{Node: node, Pod: pod.Name, Status: status}
		}
		isUp := errors.Is(err, ErrOtherVersion) || apierrors.IsForbidden(err) && runs(pod)
		if !isUp {
			err = cmp.Or(crashOf(pod), err)
		}
		answer = Answer{Node: node, Pod: pod.Name, Error: err.Error(), Cause: err}
	}
	return answer
}

func (f *Fleet) askPod(ctx context.Context, pod *corev1.Pod, detail Detail) (*stats.Status, error) {
	for _, container := range pod.Status.ContainerStatuses {
		if waiting := container.State.Waiting; waiting != nil {
			return nil, fmt.Errorf("the agent does not run: %.100s", waiting.Reason)
		}
	}
	if pod.Status.Phase != corev1.PodRunning {
		return nil, fmt.Errorf("the agent does not run: its pod is %s", pod.Status.Phase)
	}
	ctx, cancel := kube.WithTimeout(ctx, f.timeout)
	defer cancel()
	conn, err := f.forward(ctx, pod, portOf(pod))
	if err != nil {
		return nil, err
	}
	return ask(ctx, conn, detail)
}

func runs(pod *corev1.Pod) bool {
	running := func(c corev1.ContainerStatus) bool { return c.State.Running != nil }
	return slices.ContainsFunc(pod.Status.ContainerStatuses, running)
}

// longestBackOff is the kubelet's between two restarts. An agent that has run for longer is in no loop.
const longestBackOff = 5 * time.Minute

// crashOf says how an agent that does not answer has last ended. The kubelet shows CrashLoopBackOff only
// for a part of each round: in between, the container has ended, or runs for a moment.
func crashOf(pod *corev1.Pod) error {
	for _, c := range pod.Status.ContainerStatuses {
		end := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
		recovered := c.State.Running != nil && time.Since(c.State.Running.StartedAt.Time) > longestBackOff
		if end == nil || pod.DeletionTimestamp != nil || recovered {
			continue
		}
		cause := fmt.Sprintf("%s, exit code %d", end.Reason, end.ExitCode)
		if said := strings.TrimSpace(end.Message); said != "" {
			cause += ": " + excerpt.Of(said[strings.LastIndex(said, "\n")+1:])
		}
		return fmt.Errorf("%w (%s)", ErrCrashing, cause)
	}
	return nil
}

func portOf(pod *corev1.Pod) int32 {
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if port.Name == portName {
				return port.ContainerPort
			}
		}
	}
	return defaultPort
}

const pageTimeout = 30 * time.Second

// EachPod visits the pods that options choose, a page at a time. An empty namespace means all.
func (f *Fleet) EachPod(
	ctx context.Context, namespace string, options metav1.ListOptions, visit func(*corev1.Pod),
) error {
	return each(ctx, f.core, "pods", namespace, options, visit)
}

// EachNode visits the nodes that options choose, a page at a time.
func (f *Fleet) EachNode(ctx context.Context, options metav1.ListOptions, visit func(*corev1.Node)) error {
	return each(ctx, f.core, "nodes", "", options, visit)
}

func each[T runtime.Object](
	ctx context.Context, client cache.Getter, resource, namespace string, options metav1.ListOptions, visit func(T),
) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		ctx, cancel := context.WithTimeout(ctx, pageTimeout)
		defer cancel()
		request := client.Get().Namespace(namespace).Resource(resource)
		return request.VersionedParams(&options, metav1.ParameterCodec).Do(ctx).Get()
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
