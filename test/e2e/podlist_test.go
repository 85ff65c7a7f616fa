package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

// podsCommand runs `gleaner pods` in one namespace, with the default rules.
func podsCommand(r *rig.Rig, namespace string, args ...string) []string {
	return append([]string{node.AgentPath, "pods", "--kubeconfig", r.Kubeconfig, "-n", namespace, "-c", "/dev/null"},
		args...)
}

func outputOf(r *rig.Rig, argv ...string) string {
	r.Helper()
	return r.Sh(`exec "$@"`, argv...)
}

// squeezed takes the padding out of a table.
func squeezed(text string) string { return strings.Join(strings.Fields(text), " ") }

// namedPod is for playedPod.
func namedPod(namespace, name string) rig.Spec {
	spec := rig.NewPod(name).With(in(namespace))
	spec.Name = name
	return spec
}

// newPodSpace makes a namespace, and the Node that its pods are played on.
func newPodSpace(r *rig.Rig, name string) string {
	r.Helper()
	bareNode(r, r.Name, "")
	r.Kube("create", "namespace", name)
	_, _ = r.Kubectl(r.Ctx, "", "-n", name, "create", "serviceaccount", "default") // A controller may have made it.
	return name
}

func podsListed(r *rig.Rig) {
	space := newPodSpace(r, "listed")
	job := playedPod(r, r.Name, namedPod(space, "job").BE().CPU(10, 0))
	web := playedPod(r, r.Name, namedPod(space, "web-0"))
	playedPod(r, r.Name, namedPod(space, "web-1"))
	r.Kube("-n", space, "label", "pod", "web-1", "tier=batch")
	r.Must(r.WriteFile(r.Ctx, "/run/rules.yaml", []byte("bestEffort.selectors: [tier=batch]")))
	table := squeezed(outputOf(r, podsCommand(r, space, "-c", "/run/rules.yaml")...))
	for _, want := range []string{
		fmt.Sprintf("listed job false %s %s Burstable BE label", job.Object().Status.PodIP, r.Name),
		"BestEffort HP default listed web-1", "BestEffort BE selector tier=batch",
	} {
		expect(r, strings.Contains(table, want), "no %q in: %s", want, table)
	}

	lists := func(want string, args ...string) {
		r.Helper()
		var listed []struct{ Name string }
		r.Must(json.Unmarshal([]byte(outputOf(r, podsCommand(r, space, append(args, "-o", "json")...)...)), &listed))
		var names []string
		for _, pod := range listed {
			names = append(names, pod.Name)
		}
		expect(r, strings.Join(names, " ") == want, "%v lists %v, not %q", args, names, want)
	}
	lists("job web-0 web-1", "--node", r.Name)
	lists("job web-0 web-1", "--namespace=")
	lists("", "--node", "elsewhere")
	lists("", "-n", "default")
	lists("web-1", "-l", "tier in (batch)")
	lists("web-0 web-1", "--name", "^web-")
	lists("", "--ready")
	lists("web-0", "--fallback", "--name", "^web-")
	setReady(r, web, corev1.ConditionTrue)
	lists("web-0", "--ready")
	lists("web-0", "--fallback")
	lists("", "--settle", "1h")
	hosts := outputOf(r, podsCommand(r, space, "--ready", "-o", "hosts")...)
	expect(r, hosts == web.Object().Status.PodIP+"\tweb-0.listed web-0\n", "the hosts are %q", hosts)

	// The status of a terminating pod may still say that it is ready.
	keepWhileTerminating(r, web)
	web.Delete()
	lists("", "--ready")
	table = squeezed(outputOf(r, podsCommand(r, space)...))
	expect(r, strings.Contains(table, "web-0 terminating"), "the table is: %s", table)
}

func podsRefused(r *rig.Rig) {
	r.Kube("create", "role", "pod-lister", "--verb=list", "--resource=pods")
	r.Kube("create", "rolebinding", "pod-lister", "--role=pod-lister", "--user=lister")
	kubeconfig := kubeconfigAs(r, "lister")
	run := func(line string) (string, error) {
		return r.Run(r.Ctx, slices.Concat([]string{node.AgentPath}, strings.Fields(line),
			[]string{"--kubeconfig", kubeconfig})...)
	}

	r.Eventually("a user who may only list gets a table, and a warning about the rules", func() error {
		out, err := run("pods -n default")
		return rig.Want(err == nil && strings.Contains(out, "the class of a pod without the label is unknown") &&
			strings.Contains(out, "NAMESPACE"), "%v: %s", err, out)
	})
	for line, want := range map[string]string{
		"pods":                                "set --namespace",
		"pods --watch":                        `cannot list resource "pods"`,
		"pods -n default --watch":             `cannot watch resource "pods"`,
		"pods -n default --wait a":            `cannot watch resource "pods"`,
		"pods -n default --configmap ours/it": `cannot get resource "configmaps"`,
		"config check --against-cluster":      "needs to list pods in all namespaces",
	} {
		out, err := run(line)
		expect(r, err != nil && strings.Count(out, "\n") == 1 && strings.Contains(out, want),
			"%s should fail with one line that has %q: %v: %s", line, want, err, out)
	}
}
