package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"gleaner.dev/gleaner/internal/audit"
	"gleaner.dev/gleaner/internal/kube"
)

// The names of the ValidatingAdmissionPolicies, and of their bindings.
const nodePolicy, podPolicy = "gleaner", "gleaner-pods"

// access is a request that the agent makes, as an access review spells it.
type access struct {
	Verb        string `json:"verb"`
	Group       string `json:"group"`
	Resource    string `json:"resource"`
	Subresource string `json:"subresource,omitempty"`
	Namespace   string `json:"namespace,omitempty"`
	Name        string `json:"name,omitempty"`
}

func (a access) String() string {
	text := strings.TrimSuffix(a.Verb+" "+a.Resource+"/"+a.Subresource, "/")
	if a.Namespace != "" {
		text += " in namespace " + a.Namespace
	}
	return text
}

var (
	patchNodes  = access{Verb: "patch", Resource: "nodes"}
	patchStatus = access{Verb: "patch", Resource: "nodes", Subresource: "status"}
)

func patchPodsIn(namespace string) access {
	return access{Verb: "patch", Resource: "pods", Subresource: "status", Namespace: namespace}
}

// need is an access, and what comes of its lack.
type need struct {
	access
	verdict Verdict
	without string
	// setting switches the need off. It is empty if nothing does.
	setting string
}

// needs follows the config: a feature that is off needs nothing.
func (d *doctor) needs() []need {
	var needs []need
	for _, a := range []access{
		{Verb: "list", Resource: "pods"}, {Verb: "watch", Resource: "pods"},
		{Verb: "get", Resource: "nodes"}, {Verb: "list", Resource: "nodes"}, {Verb: "watch", Resource: "nodes"},
	} {
		needs = append(needs, need{a, Failure, "it cannot start", ""})
	}
	needs = append(needs, need{
		access{Verb: "get", Group: "apps", Resource: "daemonsets", Namespace: d.Namespace, Name: objectName},
		Warning, "it releases every BE pod during an upgrade, and no pod is rewritten", "",
	})
	for _, verb := range []string{"list", "watch"} {
		namespaces := access{Verb: verb, Resource: "namespaces"}
		needs = append(needs, need{namespaces, Warning, "it does not clean up when its namespace is deleted", ""})
	}
	settings := d.config.Cluster
	if settings.NodeLabel {
		needs = append(needs, need{patchNodes, Warning, "nodes get no be-enabled label", "cluster.nodeLabel"})
	}
	if settings.BatchCPU {
		needs = append(needs, need{patchStatus, Failure, "nodes offer no batch CPU", "cluster.batchCPU"})
	}
	if settings.BatchMemory {
		needs = append(needs, need{patchStatus, Failure, "nodes offer no batch memory", "cluster.batchMemory"})
	}
	if settings.BatchCPU && settings.BatchMemory {
		needs = append(needs, need{patchStatus, Failure, "nodes offer no pod slots", "cluster.batchCPU"})
	}
	if settings.Events {
		create := access{Verb: "create", Resource: "events"}
		needs = append(needs, need{create, Warning, "it posts no Events", "cluster.events"})
		for _, a := range audit.Reads() {
			list := access{Verb: "list", Group: a.Group, Resource: a.Resource}
			needs = append(needs, need{list, Warning, "some mistakes get no Event", "cluster.events"})
		}
	}
	for _, namespace := range settings.Eviction.Namespaces {
		const setting = "eviction.namespaces"
		evict := access{Verb: "create", Resource: "pods", Subresource: "eviction", Namespace: namespace}
		needs = append(needs,
			need{evict, Failure, "it evicts no pod there", setting},
			need{patchPodsIn(namespace), Warning, "a pod there does not keep the reason for its kill", setting})
	}
	return needs
}

// subject is whom a review is about. The zero value is the caller.
type subject struct {
	User   string   `json:"user,omitempty"`
	Groups []string `json:"groups,omitempty"`
}

func (d *doctor) checkRBAC(ctx context.Context, f *findings) {
	var agent subject
	if d.Host == nil {
		path := kube.Path("apps/v1", d.Namespace, "daemonsets/"+objectName)
		set, err := kube.Get[appsv1.DaemonSet](ctx, d.api, path)
		if apierrors.IsNotFound(err) {
			detail := "there is no DaemonSet " + d.Namespace + "/" + objectName + " to name the agents' account"
			f.add(Skipped, detail, installOrName)
			return
		} else if err != nil {
			f.unread("read the DaemonSet", err)
			return
		}
		account := cmp.Or(set.Spec.Template.Spec.ServiceAccountName, "default")
		agent = subject{
			User:   "system:serviceaccount:" + d.Namespace + ":" + account,
			Groups: []string{"system:serviceaccounts", "system:serviceaccounts:" + d.Namespace, "system:authenticated"},
		}
	}

	// The policy check wants to know of node writes, needed or not.
	needs := d.needs()
	allowed := map[access]bool{}
	for _, n := range append([]need{{access: patchNodes}, {access: patchStatus}}, needs...) {
		if _, asked := allowed[n.access]; asked {
			continue
		}
		var err error
		allowed[n.access], err = d.review(ctx, agent, n.access)
		if err != nil {
			f.unread("review the agent's access", err)
			return
		}
	}
	d.mayWriteNodes = new(allowed[patchNodes] || allowed[patchStatus])
	mayPatchIn := func(namespace string) bool { return allowed[patchPodsIn(namespace)] }
	d.mayWritePods = slices.ContainsFunc(d.config.Cluster.Eviction.Namespaces, mayPatchIn)
	for _, n := range needs {
		if !allowed[n.access] {
			fix := "grant it as the chart does"
			if n.setting != "" {
				fix += ", or change " + n.setting + " in the config"
			}
			f.add(n.verdict, fmt.Sprintf("the agent may not %v, so %s", n.access, n.without), fix)
		}
	}
	f.otherwise(fmt.Sprintf("the agent has all %d permissions that its config needs", len(needs)))
}

// review is a question: the API server stores nothing of it.
func (d *doctor) review(ctx context.Context, who subject, what access) (bool, error) {
	type spec struct {
		subject
		Access access `json:"resourceAttributes"`
	}
	body, err := json.Marshal(map[string]spec{"spec": {who, what}})
	if err != nil {
		return false, err
	}
	resource := "subjectaccessreviews"
	if who.User == "" {
		resource = "self" + resource
	}
	request := d.api.Post().AbsPath("/apis/authorization.k8s.io/v1", resource)
	request.SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body)
	answer, err := kube.Decode[struct{ Status struct{ Allowed bool } }](ctx, d.api, request)
	return answer.Status.Allowed, err
}

func (d *doctor) checkPolicy(ctx context.Context, f *findings) {
	switch {
	case d.mayWriteNodes == nil:
		f.add(Skipped, "it is not known whether the agent may write nodes", "see the rbac check")
	case *d.mayWriteNodes:
		d.checkBound(ctx, f, nodePolicy, "node writes", "any Node",
			"apply the manifest or the chart again, on Kubernetes 1.30 or later; "+
				"or take the patch verb from the ClusterRole")
	case !d.mayWritePods:
		f.add(OK, "the agent may not write nodes, so it needs no admission policy", "")
	}
	if d.mayWritePods {
		d.checkBound(ctx, f, podPolicy, "pod writes", "the status of any pod in eviction.namespaces",
			"install the chart with config.eviction.namespaces, on Kubernetes 1.30 or later; "+
				"or take pods/status from the agent's Roles")
	}
}

// checkBound looks for a policy that confines some writes. Without it, a token can change all that is exposed.
func (d *doctor) checkBound(ctx context.Context, f *findings, policyName, writes, exposed, fix string) {
	const group = "/apis/admissionregistration.k8s.io/v1/"
	unconfined := ", so an agent's token can change " + exposed
	type policyBinding struct {
		Spec struct {
			PolicyName        string
			ValidationActions []string
		}
	}
	what := "ValidatingAdmissionPolicy"
	var binding policyBinding
	_, err := kube.Get[struct{}](ctx, d.api, group+"validatingadmissionpolicies/"+policyName)
	if err == nil {
		what += "Binding"
		binding, err = kube.Get[policyBinding](ctx, d.api, group+"validatingadmissionpolicybindings/"+policyName)
	}
	switch {
	case apierrors.IsNotFound(err):
		f.add(Failure, "there is no "+what+" "+policyName+unconfined, fix)
	case err != nil:
		f.unread("read the "+what, err)
	case binding.Spec.PolicyName != policyName || !slices.Contains(binding.Spec.ValidationActions, "Deny"):
		f.add(Failure, "the binding "+policyName+" does not have its policy deny anything"+unconfined, fix)
	default:
		f.add(OK, "the admission policy that confines "+writes+" is there, and bound", "")
	}
}
