package e2e

import (
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

const (
	labelPatch    = `{"metadata":{"labels":{"` + beEnabled + `":"false"}}}`
	resourcePatch = `{"status":{"capacity":{"gleaner.dev/batch-cpu":"700"},"allocatable":{"gleaner.dev/batch-cpu":"700"}}}`
	memoryPatch   = `{"status":{"capacity":{"gleaner.dev/batch-memory":"1Gi"},"allocatable":{"gleaner.dev/` +
		`batch-memory":"1Gi"}}}`
)

// patchWith returns what patches a Node with a token, as a dry run: admission sees it all the same.
func patchWith(r *rig.Rig, token string) func(name, patch string, subresource ...string) error {
	config := rest.AnonymousClientConfig(r.Config)
	config.BearerToken, config.QPS = token, -1
	client, err := kubernetes.NewForConfig(config)
	r.Must(err)
	return func(name, patch string, subresource ...string) error {
		_, err := client.CoreV1().Nodes().Patch(r.Ctx, name, types.MergePatchType, []byte(patch),
			metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}, subresource...)
		return err
	}
}

func refusedByPolicy(err error, why string) error {
	return rig.Want(apierrors.IsForbidden(err) && strings.Contains(err.Error(), why),
		"the answer is %v, not a refusal for %q", err, why)
}

// tokenOf returns the token that the kubelet gave a pod.
func tokenOf(r *rig.Rig, p *rig.Pod) string {
	r.Helper()
	const script = `cat /var/lib/kubelet/pods/$1/volumes/kubernetes.io~projected/kube-api-access-*/token`
	return r.Sh(script, string(p.Object().UID))
}

// playAgent makes a Node without a kubelet, and returns the token that an agent's pod there would get.
func playAgent(r *rig.Rig) string {
	r.Helper()
	applyYAML(r, `---
{apiVersion: v1, kind: Node, metadata: {name: `+r.Name+`, labels: {kubernetes.io/os: plan8}, annotations: {a: b}},
 status: {capacity: {cpu: 2, memory: 1Gi}, conditions: [{type: Ready, status: "True"}]}}`)
	spec := rig.NewPod("agent").With(in(rig.AgentNamespace))
	spec.Spec.ServiceAccountName = "gleaner"
	pod := barePod(r, r.Name, spec)
	return strings.TrimSpace(r.Kube("-n", rig.AgentNamespace, "create", "token", "gleaner",
		"--bound-object-kind=Pod", "--bound-object-name="+pod.Name))
}

// nodeWritesAreConfined tries what the agent's account may and may not write to a Node.
func nodeWritesAreConfined(r *rig.Rig) {
	installObjects(r)
	token := playAgent(r)
	isConfined(r, token, secondNode(r))
	unbound := strings.TrimSpace(r.Kube("-n", rig.AgentNamespace, "create", "token", "gleaner"))
	r.Must(refusedByPolicy(patchWith(r, unbound)(r.Name, labelPatch), "only the Node that it runs on"))
}

// isConfined tries the token of an agent's pod.
func isConfined(r *rig.Rig, token, other string) {
	r.Helper()
	patch := patchWith(r, token)
	r.Eventually("another Node is refused", func() error {
		return refusedByPolicy(patch(other, labelPatch), "only the Node that it runs on")
	})
	r.Must(refusedByPolicy(patch(other, resourcePatch, "status"), "only the Node that it runs on"))
	r.Must(refusedByPolicy(patch(other, memoryPatch, "status"), "only the Node that it runs on"))
	r.Must(patch(r.Name, labelPatch))
	r.Must(patch(r.Name, memoryPatch, "status"))
	r.Must(patch(r.Name, resourcePatch, "status"))

	const label, resource, anything = "no label but", "no resource but", "nothing of a Node but"
	object, status := []string{}, []string{"status"}
	for _, c := range []struct {
		patch, why string
		through    [][]string
	}{
		{`{"metadata":{"labels":{"pool":"secret"}}}`, label, [][]string{object, status}},
		{`{"metadata":{"labels":{"gleaner.dev/mode":"observe"}}}`, label, [][]string{object}},
		{`{"metadata":{"labels":{"kubernetes.io/os":"plan9"}}}`, label, [][]string{object}},
		{`{"metadata":{"labels":{"kubernetes.io/os":null}}}`, label, [][]string{object}},
		{`{"metadata":{"labels":null}}`, label, [][]string{object}},
		{`{"metadata":{"annotations":{"note":"x"}}}`, anything, [][]string{object, status}},
		{`{"metadata":{"annotations":null}}`, anything, [][]string{object}},
		{`{"metadata":{"finalizers":["example.com/keep"]}}`, anything, [][]string{object}},
		{
			`{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"Namespace","name":"gone","uid":"1"}]}}`, anything,
			[][]string{object},
		},
		{`{"spec":{"unschedulable":true}}`, anything, [][]string{object}},
		{`{"spec":{"taints":[{"key":"away","effect":"NoExecute"}]}}`, anything, [][]string{object}},
		{`{"status":{"capacity":{"cpu":"999"}}}`, resource, [][]string{status}},
		{`{"status":{"allocatable":{"memory":null}}}`, resource, [][]string{status}},
		{`{"status":{"allocatable":{"example.com/gpu":"1"}}}`, resource, [][]string{status}},
		{`{"status":{"conditions":null}}`, anything, [][]string{status}},
		{`{"status":{"addresses":[{"type":"Hostname","address":"elsewhere"}]}}`, anything, [][]string{status}},
		{`{"status":{"nodeInfo":{"kubeletVersion":"v9.0.0"}}}`, anything, [][]string{status}},
	} {
		for _, subresource := range c.through {
			if err := refusedByPolicy(patch(r.Name, c.patch, subresource...), c.why); err != nil {
				r.Errorf("%s %v: %v", c.patch, subresource, err)
			}
		}
	}
}

func confinement(r *rig.Rig) {
	other := secondNode(r)
	agent := r.Deploy()
	r.Eventually("the node is open", beEnabledIs(r, "true"))
	isConfined(r, tokenOf(r, agent.Pod), other)
	expect(r, len(agentEvents(r)) == 0, "a healthy start wrote %v", agentEvents(r))

	// Without the permission the agent says so once, and does the rest.
	verbs := strings.Fields(r.Kube("get", "clusterrole", "gleaner", "-o=jsonpath={range .rules[*]}{.verbs[0]} {end}"))
	r.Kube("patch", "clusterrole", "gleaner", "--type=json",
		fmt.Sprintf(`-p=[{"op":"remove","path":"/rules/%d"}]`, slices.Index(verbs, "patch")))
	r.Eventually("the permission is gone", func() error {
		// It fails on a no.
		out, _ := r.Kubectl(r.Ctx, "", "auth", "can-i", "patch", "nodes", "-A", "--as=system:serviceaccount:gleaner:gleaner")
		return rig.Want(strings.TrimSpace(out) == "no", "the answer is %q", out)
	})
	setNodeMode(r, "suppress")
	awaitEvent(r, r.Name, "BEDisabled")
	r.Eventually("the agent has been refused twice", func() error {
		state := agent.Status().Cluster
		return rig.Want(state.Errors >= 2 && slices.Equal(state.Denied, []string{"label the node"}),
			"its state is %+v", state)
	})
	expect(r, agent.Said("no permission to label the node") == 1, "the agent said:\n%s", agent.Log())

	r.Kube("patch", "node", r.Name, "--subresource=status", "--type=merge", "-p", resourcePatch)
	r.Kube("patch", "node", r.Name, "--subresource=status", "--type=merge", "-p", memoryPatch)
	r.Undeploy()
	r.Kube("delete", "-f", r.Manifest("daemonset.yaml"), "--ignore-not-found", "--wait=false")
	r.Must(beEnabledIs(r, "true")())

	// With the API server away, restore still does its work on the node.
	r.Sh(`sed 's|server: "[^"]*"|server: "https://127.0.0.1:1"|' "$1" >/run/away.kubeconfig`, r.Kubeconfig)
	out := r.Sh(`"$1" restore --node-name "$2" --kubeconfig /run/away.kubeconfig`, node.AgentPath, r.Name)
	expect(r, strings.Contains(out, "the node is restored") && strings.Contains(out, "the API server does not answer"),
		"restore said:\n%s", out)
	out, err := r.Run(r.Ctx, node.AgentPath, "restore", "--node-name", "misspelt", "--kubeconfig", r.Kubeconfig)
	expect(r, err != nil && strings.Contains(out, `no node "misspelt"`), "restore of an unknown node: %v: %s", err, out)

	r.Kube("apply", "-f", r.Manifest("restore.yaml"))
	r.Eventually("restore has cleaned the Node", nodeIsUnmarked(r))
	pods, err := r.Client.CoreV1().Pods("gleaner-restore").List(r.Ctx, metav1.ListOptions{})
	r.Must(err)
	isConfined(r, tokenOf(r, r.PodOf(&pods.Items[0])), other)
	r.Kube("delete", "-f", r.Manifest("restore.yaml"), "--wait=false")
	r.Kube("wait", "--for=delete", "namespace/"+rig.AgentNamespace, "--timeout=2m")
}
