package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/internal/cluster"
	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/pkg/cgroups"
)

const applyRestore = "apply deploy/restore.yaml, wait for its pods, and delete it again; " +
	"or run `gleaner restore --node-name NODE` on the node"

// clusterObjects are what an install makes outside its namespace.
var clusterObjects = []string{
	"rbac.authorization.k8s.io/v1/clusterroles/gleaner",
	"rbac.authorization.k8s.io/v1/clusterrolebindings/gleaner",
	"admissionregistration.k8s.io/v1/validatingadmissionpolicies/gleaner",
	"admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/gleaner",
	"admissionregistration.k8s.io/v1/validatingadmissionpolicies/gleaner-mode",
	"admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/gleaner-mode",
}

// checkLeftovers looks at the nodes that have no agent. One that was killed could not clean up.
func (d *doctor) checkLeftovers(ctx context.Context, f *findings) {
	if !d.agentsKnown {
		f.add(Skipped, "it is not known where agents run", "see the agent check")
		return
	}
	if d.Host != nil && len(d.answers) == 0 {
		d.checkOwnLeftovers(f)
	}
	nodes, err := d.nodes()
	if err != nil && d.api != nil {
		f.unread("list nodes", err)
	}
	var marked folded
	for _, n := range nodes {
		if answer := d.answerOf(n.name); answer.Pod == "" && answer.Status == nil && len(n.marks) > 0 {
			marked.add(n.name, judgeMarks(n.marks))
		}
	}
	marked.addTo(f, "on")
	if d.Host != nil || len(d.answers) > 0 {
		f.otherwise("no agent has left anything behind")
		return
	}
	d.checkClusterObjects(ctx, f)
}

// checkClusterObjects is for a cluster without any agent.
func (d *doctor) checkClusterObjects(ctx context.Context, f *findings) {
	var left []string
	for _, path := range clusterObjects {
		if _, err := kube.Get[struct{}](ctx, d.api, "/apis/"+path); err == nil {
			left = append(left, strings.SplitN(path, "/", 3)[2])
		}
	}
	const finish = "to finish an uninstall, run `kubectl delete --ignore-not-found -f deploy/"
	fix := finish + "daemonset.yaml`"
	if ofPlacement := d.placementObjects(ctx); len(ofPlacement) > 0 {
		left = append(left, ofPlacement...)
		fix = finish + "placement.yaml`. Before Kubernetes 1.36, pipe that file through the sed command at its top"
	}
	if len(left) > 0 {
		f.add(Warning, "no agent runs, but the cluster has "+strings.Join(left, ", "), fix)
	}
	f.otherwise("no Node has an agent's label or resource. " +
		"If one was killed, deploy/restore.yaml makes sure of the cgroups")
}

// judgeMarks is for a Node that has no agent.
func judgeMarks(marks []string) (f findings) {
	if slices.Equal(marks, []string{string(cluster.AgentResource)}) {
		f.add(Warning, "the kubelet still lists "+marks[0]+", which no pod asks for",
			"wait until the agent has been gone for five minutes, "+
				"when the kubelet stops writing it. Then "+applyRestore)
	} else {
		has := "the Node has " + strings.Join(marks, " and ") + ", and pods may still be held back"
		f.add(Failure, "an agent has gone without cleaning up: "+has, applyRestore)
	}
	return f
}

// placementObjects names those that an install with placement has made outside its namespace.
// It passes over what it cannot read.
func (d *doctor) placementObjects(ctx context.Context) (found []string) {
	list := func(groupVersion, resource string) bool {
		path := kube.Path(groupVersion, "", resource)
		options := metav1.ListOptions{LabelSelector: kube.AgentLabel}
		objects, err := kube.List[metav1.PartialObjectMetadata](ctx, d.api, path, options)
		var names []string
		for _, object := range objects {
			names = append(names, object.Name)
		}
		// A policy's parts are named after it, and need no mention beside it.
		for _, name := range slices.Backward(names) {
			if !slices.ContainsFunc(names, func(whole string) bool { return strings.HasPrefix(name, whole+"-") }) {
				found = append(found, resource+"/"+name)
			}
		}
		return err == nil
	}
	list("scheduling.k8s.io/v1", "priorityclasses")
	for _, version := range mutatingVersions {
		if list("admissionregistration.k8s.io/"+version, "mutatingadmissionpolicies") {
			break
		}
	}
	return found
}

func (d *doctor) checkOwnLeftovers(f *findings) {
	tree, err := cgroups.Open(d.Host.CgroupMount)
	held := 0
	if err == nil {
		held, err = hold.CountHeld(tree)
	}
	if err != nil {
		f.add(Skipped, "the pods' cgroups cannot be read", "fix the cgroups check")
	} else if held > 0 {
		f.add(Failure, fmt.Sprintf("no agent answers here, but pods are still held back: %d", held),
			"if one runs, give its address with --listen. If not, "+applyRestore)
	}
}
