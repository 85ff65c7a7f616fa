package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"gleaner.dev/gleaner/hack/release"
	"gleaner.dev/gleaner/test/rig"
)

// renderChart renders with no cluster, as Argo CD does, and returns the objects of each sync wave, the first wave
// first.
func renderChart(r *rig.Rig, args ...string) (waves []string) {
	r.Helper()
	rendered, err := release.Helm(r.Ctx,
		append([]string{"template", "site", r.Manifest("chart"), "--namespace", rig.AgentNamespace}, args...)...)
	r.Must(err)
	byWave := map[int]string{}
	for document := range strings.SplitSeq(rendered, "\n---\n") {
		var object metav1.PartialObjectMetadata
		r.Must(yaml.Unmarshal([]byte(document), &object))
		wave, err := strconv.Atoi(cmp.Or(object.Annotations["argocd.argoproj.io/sync-wave"], "0"))
		r.Must(err)
		byWave[wave] += document + "\n---\n"
	}
	for _, wave := range slices.Sorted(maps.Keys(byWave)) {
		waves = append(waves, byWave[wave])
	}
	return waves
}

// applyWaves applies each wave in turn, and returns a function that deletes them in reverse. It runs by itself when the
// test ends.
func applyWaves(r *rig.Rig, waves []string) (remove func()) {
	r.Helper()
	remove = func() {
		for _, wave := range slices.Backward(waves) {
			_, err := r.Kubectl(r.Ctx, wave, "delete", "--cascade=foreground", "--ignore-not-found", "-f", "-")
			r.Must(err)
		}
	}
	r.Cleanup(remove)
	namespace := "{apiVersion: v1, kind: Namespace, metadata: {name: " + rig.AgentNamespace + "}}"
	for _, wave := range append([]string{"---\n" + namespace}, waves...) {
		_, err := r.Kubectl(r.Ctx, wave, "apply", "--validate=strict", "-f", "-")
		r.Must(err)
	}
	return remove
}

// syncWaves stands in for Argo CD, which runs no uninstall hook of this chart.
func syncWaves(r *rig.Rig) {
	remove := applyWaves(r, renderChart(r))
	r.Deployed()
	p, own := heldPod(r, rig.NewPod("asleep").CPU(400, 900))
	r.Eventually("the agent labels its node", nodeIsLabelled(r, true))
	remove()
	r.AwaitNoAgent()
	leftNoTrace(r, p, own)
	r.Must(nodeIsUnmarked(r)())
}

// lessAccess steps down through the profiles with a pod held back, and with nothing to refuse that.
func lessAccess(r *rig.Rig) {
	// The agent's permission to write its Node goes before the agent does.
	r.Cleanup(func() { r.Kube("label", "node", r.Name, beEnabled+"-") })
	applyWaves(r, renderChart(r))
	agent := r.Deployed()
	p, own := heldPod(r, rig.NewPod("asleep").CPU(400, 900))
	p.Await("has a quota in the runtime's record", func(s rig.State) bool { return s.Main().Stored != own.Main().Stored })

	applyWaves(r, renderChart(r, "--set=profile=no-socket"))
	agent = awaitSuccessor(r, agent)
	p.Await("is held back anew, with the runtime's record as it was", func(s rig.State) bool {
		return s.Idle && s.Main().Stored == own.Main().Stored
	})
	r.Eventually("the agent labels its node", nodeIsLabelled(r, true))

	applyWaves(r, renderChart(r, "--set=profile=read-only"))
	awaitSuccessor(r, agent)
	leftNoTrace(r, p, own)
	r.Eventually("the doctor finds the label", func() error {
		return prints(r, plugin(r, "doctor"), true, `^agent +warn +no permission: label the node`)
	})
}

func everyOption(r *rig.Rig) {
	applyYAML(r, definition("podmonitors.monitoring.coreos.com", "v1", "PodMonitor", "Namespaced")+
		definition("prometheusrules.monitoring.coreos.com", "v1", "PrometheusRule", "Namespaced"))
	uninstallOnFailure(r)
	r.Eventually("the APIs are served", func() error {
		_, err := r.Kubectl(r.Ctx, "", "get", "podmonitors,prometheusrules")
		return err
	})
	chart := r.Manifest("chart")
	helmInstall(r, chart,
		"--set=podMonitor.enabled=true,prometheusRule.enabled=true,dashboards.enabled=true,commonLabels.team=ops",
		"--set=influx.url="+r.InfluxURL+",influx.org=ops,influx.bucket=gleaner,updateStrategy.rollingUpdate.maxUnavailable=1",
		`--set-json=extraVolumes=[{"name":"extra","configMap":{"name":"gleaner"}}]`,
		`--set-json=extraVolumeMounts=[{"name":"extra","mountPath":"/extra"}]`)
	agent := r.Deployed()
	r.Kube("-n", rig.AgentNamespace, "exec", agent.Pod.Name, "--", "gleaner", "config", "check", "/extra/config.yaml")
	r.Eventually("points reach influx.url", func() error {
		rows, err := r.Influx(r.Ctx,
			fmt.Sprint("SELECT * FROM /.*/ WHERE time > ", agent.Pod.Object().CreationTimestamp.UnixNano(), " LIMIT 1"))
		return cmp.Or(err, rig.Want(len(rows) > 0, "it has none"))
	})
	labelled := strings.Fields(
		r.Kube("-n", rig.AgentNamespace, "get", "podmonitors,prometheusrules,configmaps,pods", "-l=team=ops", "-o=name"))
	expect(r, len(labelled) == 5, "only %v have the common label", labelled)

	// Helm applies on the server. kubectl adds the annotation that has a limit.
	manifest, err := tryHelm(r, "get", "manifest", "gleaner")
	r.Must(err)
	_, err = r.Kubectl(r.Ctx, manifest, "apply", "--dry-run=server", "--validate=strict", "-f", "-")
	r.Must(err)

	for _, step := range [][2]string{
		{`{"type":"OnDelete"}`, "OnDelete"},
		{`{"type":"RollingUpdate","rollingUpdate":{"maxSurge":1,"maxUnavailable":0}}`, `"maxSurge":1,`},
		{`{"rollingUpdate":{"maxSurge":0,"maxUnavailable":"50%"}}`, `"maxSurge":0,`},
	} {
		helmInstall(r, chart, "--reuse-values", "--set-json=updateStrategy="+step[0])
		got := r.Kube("-n", rig.AgentNamespace, "get", "daemonset", "gleaner", "-o=jsonpath={.spec.updateStrategy}")
		expect(r, strings.Contains(got, step[1]), "%s gave %s", step[0], got)
	}

	hooks, err := tryHelm(r, "get", "hooks", "gleaner")
	r.Must(err)
	expect(r, strings.Count(hooks, "team: ops") == 5,
		"the hook's four objects and its pod lack the common label:\n%s", hooks)
	r.Eventually("the agent labels its node", nodeIsLabelled(r, true))
	helmUninstall(r)
	r.Must(nodeIsUnmarked(r)())
}
