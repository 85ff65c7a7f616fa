package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"

	"gleaner.dev/gleaner/internal/audit"
	"gleaner.dev/gleaner/internal/cluster"
	"gleaner.dev/gleaner/internal/fleet"
	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/pkg/podtracker"
)

var errNoAPI = errors.New("the API server does not answer")

func (e *exam) checkCluster(ctx context.Context, f *findings) {
	if e.Cluster == nil {
		f.add(Failure, e.NoCluster.Error(), "set --kubeconfig or --context to a cluster that kubectl can reach")
		return
	}
	api, apiErr := kube.NewReader(e.Cluster, e.Timeout)
	agents, fleetErr := fleet.New(e.Cluster, e.Namespace, e.Timeout)
	var server version.Info
	err := cmp.Or(apiErr, fleetErr)
	if err == nil {
		server, err = kube.Get[version.Info](ctx, api, "/version")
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
	} else if err := kube.Each(ctx, api, "/api/v1/pods", metav1.ListOptions{Limit: 1}, func(struct{}) bool { return false }); apierrors.IsForbidden(err) {
		e.scope = e.OwnNamespace
	}
	f.otherwise("Kubernetes " + server.GitVersion + " answers")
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
			nodes = append(nodes, node{n.Name, cluster.Marks(n), audit.NodeOf(n), n.Status.NodeInfo})
		}
	})
	return nodes, err
}

func (e *exam) listPods(ctx context.Context) (pods []pod, err error) {
	if e.fleet == nil {
		return nil, errNoAPI
	}
	err = e.fleet.EachPod(ctx, e.scope, e.inView("spec.nodeName"), func(in *corev1.Pod) {
		if audit.Finished(in) {
			return
		}
		out := pod{name: in.Namespace + "/" + in.Name, node: in.Spec.NodeName, rival: rivalIn(in)}
		for _, status := range in.Status.ContainerStatuses {
			if status.State.Running != nil {
				_, out.container, _ = strings.Cut(status.ContainerID, "://")
			}
		}
		described := e.config.Rules.Describe(in)
		if described.Rule == podtracker.UnknownLabel {
			out.unknownClass = audit.UnknownClass(in)
		}
		if described.HasSLO() && !described.Terminating {
			out.withSLO = &described
		}
		out.placedAsService = described.AsksForBatch() && (in.Spec.Priority == nil || *in.Spec.Priority >= autoscalersCutoff)
		if described.AsksForBatch() {
			out.ofQoS = judgeQoS(in)
		}
		if e.Host != nil || out.placedAsService || len(out.ofQoS) > 0 || out.rival != nil || out.unknownClass != "" || out.withSLO != nil {
			pods = append(pods, out)
		}
	})
	return pods, err
}
