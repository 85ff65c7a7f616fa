package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gleaner.dev/gleaner/internal/doctor"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

func applyYAML(r *rig.Rig, yaml string) {
	r.Helper()
	r.Cleanup(func() {
		_, err := r.Kubectl(r.Ctx, yaml, "delete", "-f", "-", "--ignore-not-found")
		r.Must(err)
	})
	_, err := r.Kubectl(r.Ctx, yaml, "apply", "-f", "-")
	r.Must(err)
}

func doctorOnASoundCluster(r *rig.Rig) {
	r.Deploy()
	r.Eventually("the agent has written", func() error {
		return prints(r, plugin(r, "status", r.Name), true, `^Stats: +written to "gleaner"`)
	})
	for _, place := range []struct {
		argv    []string
		skipped []string
	}{
		{inAgent(r, "doctor", "-o", "json"), []string{"policy", "hpa", "vpa"}},
		{plugin(r, "doctor", "-o", "json"), nil},
	} {
		out, err := r.Run(r.Ctx, place.argv...)
		var findings []doctor.Finding
		if err != nil || json.Unmarshal([]byte(out), &findings) != nil || len(findings) != 24 {
			r.Fatalf("%v ended with %v:\n%s", place.argv, err, out)
		}
		for _, f := range findings {
			if slices.Contains(place.skipped, f.Check) {
				expect(r, f.Verdict == doctor.Skipped && f.Fix != "", "%v did not skip: %+v", place.argv, f)
			} else {
				expect(r, f.Verdict == doctor.OK, "%v found %+v", place.argv, f)
			}
		}
	}
}

func doctorOnPermissions(r *rig.Rig) {
	r.Deploy()
	r.Cleanup(func() { r.Kube("apply", "-f", r.Manifest("daemonset.yaml")) })
	await := func(argv []string, succeeds bool, patterns ...string) {
		r.Helper()
		r.Eventually("the doctor sees the change", func() error { return prints(r, argv, succeeds, patterns...) })
	}

	r.Must(r.WriteFile(r.Ctx, "/run/evicting.yaml", []byte("eviction: {namespaces: [default, kube-public]}")))
	r.Kube("create", "role", "evict", "--verb", "create", "--resource", "pods/eviction")
	r.Kube("create", "rolebinding", "evict", "--role", "evict", "--serviceaccount", "gleaner:gleaner")
	await(plugin(r, "doctor", "-c", "/run/evicting.yaml"), false,
		`^pids .*\nrbac +warn +the agent may not patch pods/status in namespace default.*\n +Fix: .*\n`+
			`rbac +fail +the agent may not create pods/eviction in namespace kube-public.*\n +Fix: .*\n`+
			`rbac +warn +the agent may not patch pods/status in namespace kube-public.*\n +Fix: .*\npolicy +ok`,
		`failed checks: rbac$`)
	r.Kube("create", "role", "mark", "--verb", "patch", "--resource", "pods/status")
	r.Kube("create", "rolebinding", "mark", "--role", "mark", "--serviceaccount", "gleaner:gleaner")
	await(plugin(r, "doctor", "-c", "/run/evicting.yaml"), false,
		`^policy +fail +there is no ValidatingAdmissionPolicy gleaner-pods`)
	r.Kube("delete", "rolebinding", "mark")

	r.Kube("patch", "validatingadmissionpolicybinding", "gleaner", "--type=merge", "-p",
		`{"spec":{"validationActions":["Audit"]}}`)
	await(plugin(r, "doctor"), false, `^policy +fail +the binding gleaner does not`)
	r.Kube("delete", "validatingadmissionpolicy", "gleaner")
	await(plugin(r, "doctor"), false, `^policy +fail +there is no ValidatingAdmissionPolicy gleaner`)

	r.Kube("patch", "clusterrole", "gleaner", "-p",
		`{"rules":[{"apiGroups":[""],"resources":["pods","nodes"],"verbs":["get","list"]}]}`)
	for _, argv := range [][]string{inAgent(r, "doctor"), plugin(r, "doctor")} {
		await(argv, false, `^rbac +fail +the agent may not watch pods`, `^rbac +warn +the agent may not patch nodes`,
			`^rbac +warn +the agent may not create events`, `^policy +ok +the agent may not write nodes`)
	}

	r.Kube("-n", rig.AgentNamespace, "patch", "configmap", "gleaner", "-p", `{"data":{"config.yaml":"mode: fast"}}`)
	await(plugin(r, "doctor"), false, `^config +fail +ConfigMap gleaner/gleaner: line 1: mode`)
}

// definition stands in for the CustomResourceDefinition of another project. The name is the plural and the group.
func definition(name, version, kind, scope string) string {
	plural, group, _ := strings.Cut(name, ".")
	return fmt.Sprintf(`
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %s, annotations: {api-approved.kubernetes.io: unapproved}}
spec:
  group: %s
  scope: %s
  names: {plural: %s, kind: %s}
  versions:
  - name: %s
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`, name, group, scope, plural, kind, version)
}

var vpaDefinition = definition("verticalpodautoscalers.autoscaling.k8s.io", "v1", "VerticalPodAutoscaler", "Namespaced")

// scaled is a Deployment whose pod no node takes, with an HPA and a VPA for one resource.
func scaled(name, class, resource string) string {
	return fmt.Sprintf(`
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s, hyperpilot.io/wclass: %[2]s}},
    spec: {nodeSelector: {pool: none}, containers: [{name: main, image: "workload:dev"}]}}}}
---
{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: %[1]s}, spec: {maxReplicas: 2,
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %[1]s},
  metrics: [{type: Resource, resource: {name: %[3]s, target: {type: Utilization, averageUtilization: 50}}}]}}
---
{apiVersion: autoscaling.k8s.io/v1, kind: VerticalPodAutoscaler, metadata: {name: %[1]s}, spec: {
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: %[1]s},
  resourcePolicy: {containerPolicies: [{containerName: "*", controlledResources: [%[3]s]}]}}}`,
		name, class, resource)
}

func doctorOnNeighbours(r *rig.Rig) {
	r.Deploy()
	applyYAML(r, vpaDefinition)
	r.Eventually("VPAs are served", func() error {
		_, err := r.Kubectl(r.Ctx, "", "get", "verticalpodautoscalers")
		return err
	})
	applyYAML(r, "# Only the first is wrong."+scaled("web-batch", "BE", "cpu")+scaled("web", "HP", "cpu")+
		scaled("cache", "BE", "memory"))
	rival := func(image string) {
		r.Create(rig.NewPod("rival").With(func(s rig.Spec) {
			s.Spec.NodeName, s.Main().Image, s.Main().ImagePullPolicy = r.Name, image, "Never"
		}))
	}
	rival("registry.invalid:5000/koordinator-sh/koordlet:v1.7.0")
	r.Eventually("the Deployments have their pods", func() error {
		pods := r.Kube("get", "pods", "-l", "app", "-o", "name")
		return rig.Want(strings.Count(pods, "pod/") == 3, "they have %s", pods)
	})
	r.Must(prints(r, plugin(r, "doctor"), true, `^rivals +warn +Koordinator .*default/rival-\w+ on `+r.Name,
		`Fix: .*\nhpa +warn +default/web-batch .*: web-batch-[\w-]+\n +Fix: .*\n`+
			`vpa +warn +default/web-batch .*: web-batch-[\w-]+\n +Fix: .*\n\z`))
	rival("registry.invalid/hyperpilot/controller")
	r.Must(prints(r, inAgent(r, "doctor"), false, `^rivals +warn +Koordinator`, `^rivals +fail +be-controller`))
}

func doctorOnAReadOnlyAgent(r *rig.Rig) {
	agent := r.Deploy()
	r.Cleanup(r.Undeploy)
	patchDaemonSet(r, `{"containers":[{"name":"gleaner","env":[{"name":"GLEANER_RUNTIME_ENDPOINT","value":"none"}],
		"volumeMounts":[{"mountPath":"/host/sys/fs/cgroup","readOnly":true,"recursiveReadOnly":"Enabled"}]}]}`)
	awaitSuccessor(r, agent)
	places := [][]string{inAgent(r, "doctor"), plugin(r, "doctor")}
	for _, argv := range places {
		r.Must(prints(r, argv, false, `^cgroups +fail +.*nothing can be enforced`, `^runtime +warn +no runtime socket`))
	}
	r.Kube("label", "node", r.Name, "gleaner.dev/mode=observe")
	r.Cleanup(func() { r.Kube("label", "node", r.Name, "gleaner.dev/mode-") })
	for _, argv := range places {
		r.Eventually("that is enough", func() error { return prints(r, argv, true, `^cgroups +ok`, `^runtime +ok`) })
	}
	r.Must(prints(r, inAgent(r, "doctor"), true, `^cgroups +ok +.*read-only`, `^runtime +ok +no runtime socket`))
}

// doctorOnABareNode has no agent, so any change would be the doctor's.
func doctorOnABareNode(r *rig.Rig) {
	p := r.Start(rig.NewPod("batch").CPU(100, 300).BE())
	query(r, "CREATE DATABASE untouched")
	world := func() map[string]string {
		state, err := r.ReadFiles(r.Ctx, p.Dir, "cpu.idle", "cpu.shares", "cpu.weight", "cpu.max", "cpu.cfs_quota_us",
			"cpu.cfs_period_us")
		r.Must(err)
		state["runtime"] = fmt.Sprint(runtimeUpdates(r, ""))
		state["influx"] = fmt.Sprint(query(r, "SHOW DATABASES"), query(r, "SHOW SERIES ON untouched"))
		state["files"] = r.Sh(`ls -A /run; ls -lA /run/gleaner 2>&1 || true`)
		state["node"] = r.Kube("get", "node", r.Name, "-o",
			"jsonpath={.metadata.labels}{.metadata.annotations}{.spec}{.status.capacity}")
		state["objects"] = r.Kube("get", "-A",
			"namespaces,configmaps,secrets,serviceaccounts,daemonsets,roles,rolebindings,clusterroles,clusterrolebindings",
			"-o", "jsonpath={.items[*].metadata.resourceVersion}")
		return state
	}
	onNode := func(args ...string) []string {
		return append([]string{
			node.AgentPath, "doctor", "--node-name", r.Name, "--kubeconfig", r.Kubeconfig, "--influx-url", r.InfluxURL,
			"--influx-bucket", "untouched",
		}, args...)
	}
	r.Must(prints(r, plugin(r, "version"), true)) // That installs the plugin.
	before := world()

	r.Must(prints(r, onNode(), true, `^agent +skip +no agent listens`, `^kernel +ok`, `^cgroups +ok .*writable`,
		`^runtime +ok +containerd answers, and knows`, `^rbac +ok`, `^influxdb +ok`, `^hpa +ok`))
	r.Must(prints(r, plugin(r, "doctor"), false, `^agent +fail +no agent runs in namespace gleaner`, `^kernel +ok`,
		`^cgroups +skip`, `^rbac +skip`))
	r.Must(prints(r, onNode("--influx-bucket", "missing", "--cgroupfs", "/run/plugins", "--runtime-endpoint",
		"/run/missing.sock", "--node-name", "missing"), false,
		`^influxdb +fail .*create the bucket or database "missing"`, `^cluster +fail +the cluster has no node "missing"`,
		`failed checks: cluster, cgroups, runtime, influxdb$`))
	r.Must(prints(r, onNode("--kubeconfig", "/run/missing"), false, `^cgroups +ok`, `^runtime +ok`,
		`^rbac +skip +it needs the API server`, `failed checks: cluster$`))

	after := world()
	expect(r, maps.Equal(before, after), "the doctor changed\n%v\ninto\n%v", before, after)
}
