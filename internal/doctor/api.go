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

func (d *doctor) checkCluster(ctx context.Context, f *findings) {
	if d.Cluster == nil {
		f.add(Failure, d.NoCluster.Error(), "set --kubeconfig or --context to a cluster that kubectl can reach")
		return
	}
	api, apiErr := kube.NewReader(d.Cluster, d.Timeout)
	agents, fleetErr := fleet.New(d.Cluster, d.Namespace, d.Timeout)
	var server version.Info
	err := cmp.Or(apiErr, fleetErr)
	if err == nil {
		server, err = kube.Get[version.Info](ctx, api, "/version")
	}
	if err != nil {
		f.add(Failure, err.Error(), "check the credentials, and that the API server can be reached from here")
		return
	}
	d.api = api
	d.fleet = agents
	if d.Host != nil {
		nodes, err := d.nodes()
		if err == nil && len(nodes) == 0 {
			detail := fmt.Sprintf("the cluster has no node %q", d.Host.Node)
			f.add(Failure, detail, "set --node-name to a name from `kubectl get nodes`")
		}
	} else {
		_, err := kube.Any(ctx, api, "/api/v1/pods", "")
		if apierrors.IsForbidden(err) {
			d.scope = d.OwnNamespace
		}
	}
	f.otherwise("Kubernetes " + server.GitVersion + " answers")
}

// inView chooses, by the field that holds a node's name, the host's objects or else all.
func (d *doctor) inView(field string) metav1.ListOptions {
	if d.Host == nil {
		return metav1.ListOptions{}
	}
	return metav1.ListOptions{FieldSelector: field + "=" + d.Host.Node}
}

func (d *doctor) listNodes(ctx context.Context) (nodes []node, err error) {
	if d.fleet == nil {
		return nil, errNoAPI
	}
	err = d.fleet.EachNode(ctx, d.inView("metadata.name"), func(n *corev1.Node) {
		if n.Status.NodeInfo.OperatingSystem != "windows" {
			nodes = append(nodes, node{n.Name, cluster.Marks(n), audit.NodeOf(n), n.Status.NodeInfo})
		}
	})
	return nodes, err
}

func (d *doctor) listPods(ctx context.Context) (pods []pod, err error) {
	if d.fleet == nil {
		return nil, errNoAPI
	}
	err = d.fleet.EachPod(ctx, d.scope, d.inView("spec.nodeName"), func(in *corev1.Pod) {
		if audit.Finished(in) {
			return
		}
		if out := d.podOf(in); d.Host != nil || out.matters() {
			pods = append(pods, out)
		}
	})
	return pods, err
}

func (d *doctor) podOf(in *corev1.Pod) pod {
	out := pod{name: in.Namespace + "/" + in.Name, node: in.Spec.NodeName, rival: rivalIn(in)}
	for _, status := range in.Status.ContainerStatuses {
		if status.State.Running != nil {
			_, out.container, _ = strings.Cut(status.ContainerID, "://")
		}
	}
	described := d.config.Rules.Describe(in)
	if described.Rule == podtracker.UnknownLabel {
		out.unknownClass = audit.UnknownClass(in)
	}
	if described.HasSLO() && !described.Terminating {
		out.withSLO = &described
	}
	if described.AsksForBatch() {
		out.placedAsService = in.Spec.Priority == nil || *in.Spec.Priority >= autoscalersCutoff
		out.ofQoS = judgeQoS(in)
	}
	return out
}

// matters reports whether a check from outside the node has a use for the pod.
func (p pod) matters() bool {
	return p.placedAsService || len(p.ofQoS) > 0 || p.rival != nil || p.unknownClass != "" || p.withSLO != nil
}
