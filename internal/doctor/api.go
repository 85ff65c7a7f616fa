package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/rest"

	"gleaner.dev/gleaner/internal/fleet"
	"gleaner.dev/gleaner/internal/kube"
)

var errNoAPI = errors.New("the API server does not answer")

func (e *exam) checkCluster(ctx context.Context, f *findings) {
	if e.Cluster == nil {
		f.add(Failure, e.NoCluster.Error(), "set --kubeconfig or --context to a cluster that kubectl can reach")
		return
	}
	cluster := rest.CopyConfig(e.Cluster)
	cluster.QPS = -1 // The requests are few, and made one after another.
	api, apiErr := kube.NewClient(cluster, corev1.SchemeGroupVersion)
	agents, fleetErr := fleet.New(cluster, e.Namespace, e.Timeout)
	var server version.Info
	err := cmp.Or(apiErr, fleetErr)
	if err == nil {
		err = e.decode(ctx, api.Get().AbsPath("/version"), &server)
	}
	if err != nil {
		f.add(Failure, err.Error(), "check the credentials, and that the API server can be reached from here")
		return
	}
	e.api, e.fleet = api, agents
	if e.Host != nil {
		if nodes, err := e.nodes(); err == nil && len(nodes) == 0 {
			f.add(Failure, fmt.Sprintf("the cluster has no node %q", e.Host.Node), "set --node-name to a name from `kubectl get nodes`")
		}
	}
	f.otherwise("Kubernetes " + server.GitVersion + " answers")
}

// decode reads JSON into the few fields that a check declares. The API's own types for them would
// be linked into the agent of every node.
func (e *exam) decode(ctx context.Context, request *rest.Request, into any) error {
	ctx, cancel := fleet.WithTimeout(ctx, e.Timeout)
	defer cancel()
	result := request.SetHeader("Accept", runtime.ContentTypeJSON).Do(ctx)
	if err := result.Error(); err != nil {
		return err
	}
	text, _ := result.Raw() // Its error is the one above.
	return json.Unmarshal(text, into)
}

func (e *exam) get(ctx context.Context, path string, into any) error {
	return e.decode(ctx, e.api.Get().AbsPath(path), into)
}

// listAll reads every page of a resource.
func listAll[T any](ctx context.Context, e *exam, path string) ([]T, error) {
	var items []T
	for next := ""; ; {
		var page struct {
			Metadata metav1.ListMeta
			Items    []T
		}
		if err := e.decode(ctx, e.api.Get().AbsPath(path).Param("limit", "500").Param("continue", next), &page); err != nil {
			return nil, err
		}
		if items, next = append(items, page.Items...), page.Metadata.Continue; next == "" {
			return items, nil
		}
	}
}

// inView chooses, by the field that holds a node's name, the host's objects or else all.
func (e *exam) inView(field string) metav1.ListOptions {
	if e.Host == nil {
		return metav1.ListOptions{}
	}
	return metav1.ListOptions{FieldSelector: field + "=" + e.Host.Node}
}

func (e *exam) listNodes(ctx context.Context) (nodes []node, err error) {
	if e.fleet == nil {
		return nil, errNoAPI
	}
	err = e.fleet.EachNode(ctx, e.inView("metadata.name"), func(n *corev1.Node) {
		if n.Status.NodeInfo.OperatingSystem != "windows" {
			nodes = append(nodes, node{n.Name, n.Status.NodeInfo})
		}
	})
	return nodes, err
}

func (e *exam) listPods(ctx context.Context) (pods []pod, err error) {
	if e.fleet == nil {
		return nil, errNoAPI
	}
	err = e.fleet.EachPod(ctx, "", e.inView("spec.nodeName"), func(in *corev1.Pod) {
		if in.Spec.NodeName == "" || in.Status.Phase == corev1.PodSucceeded || in.Status.Phase == corev1.PodFailed {
			return
		}
		out := pod{name: in.Namespace + "/" + in.Name, node: in.Spec.NodeName, rival: rivalIn(in)}
		for _, status := range in.Status.ContainerStatuses {
			if status.State.Running != nil {
				_, out.container, _ = strings.Cut(status.ContainerID, "://")
			}
		}
		if e.Host != nil || out.rival != nil {
			pods = append(pods, out)
		}
	})
	return pods, err
}
