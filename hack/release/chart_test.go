package release

import (
	"encoding/json"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"gleaner.dev/gleaner/internal/cli"
	"gleaner.dev/gleaner/internal/config"
)

func TestTheChartPassesHelmsLint(t *testing.T) {
	if out, err := Helm(t.Context(), "lint", "--strict", chart); err != nil {
		t.Fatal(err, out)
	}
}

func TestBadValuesAreRefused(t *testing.T) {
	for values, cause := range map[string]string{
		"nodeWrite: false":                                            "nodeWrite",
		"nodeWrites: 'false'":                                         "/nodeWrites",
		"image: {name: other}":                                        "'name'",
		"image: {repository: 'gleaner:v1'}":                           "/image/repository",
		"profile: observe":                                            "read-only",
		"extraArgs: [--mode=supress]":                                 "/extraArgs/0",
		"extraArgs: [--loglevel, debug]":                              "/extraArgs/0",
		"config: {mode: watch}":                                       "observe",
		"config: {cpu: {minQouta: 5%}}":                               "minQouta",
		"config: {cpu: {interval: soon}}":                             "/config/cpu/interval",
		"config: {cpu: {interval: 10m}}":                              "must be 'a duration with its unit, from 100ms to 1m'",
		"config: {eviction: {namespaces: ['*']}}":                     "/config/eviction/namespaces",
		"{nodeWrites: false, config: {cluster: {batchCPU: true}}}":    "batchCPU needs nodeWrites",
		"{profile: read-only, config: {eviction: {namespaces: [a]}}}": "evicts nothing",
	} {
		if _, err := template(t, values); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want an error with %q", values, err, cause)
		}
	}
}

func TestExtraArgsTakeEveryFlag(t *testing.T) {
	var help strings.Builder
	cli.Main(t.Context(), "dev", []string{"run", "--help"}, &help, &help)
	var args []string
	for _, flag := range regexp.MustCompile(`(?m)^ +(?:-\w, )?(--[\w-]+)`).FindAllStringSubmatch(help.String(), -1) {
		if flag[1] != "--help" {
			args = append(args, flag[1], "value")
		}
	}
	if !slices.Contains(args, "--state-dir") {
		t.Fatalf("found only %v in:\n%s", args, &help)
	}
	render(t, "extraArgs: [--mode=Observe, --log-level=debug, "+strings.Join(args, ", ")+"]")
}

func TestATemplateHoldsNoHook(t *testing.T) {
	if rendered := render(t, ""); strings.Contains(rendered, "helm.sh/hook") {
		t.Errorf("kubectl would run the hook in:\n%s", rendered)
	}
}

func TestOpenShiftGetsConstraintsThatAdmitThePod(t *testing.T) {
	const kind = "SecurityContextConstraints"
	if strings.Contains(render(t, ""), kind) {
		t.Error("a cluster without that API gets them too")
	}
	for _, profile := range []string{"full", "no-socket", "read-only"} {
		manifest := render(t, "profile: "+profile, "--api-versions=security.openshift.io/v1")
		var scc struct {
			AllowHostDirVolumePlugin, AllowPrivilegedContainer bool
			RunAsUser, SELinuxContext                          struct{ Type string }
			Volumes                                            []string
		}
		must(t, json.Unmarshal(one[json.RawMessage](t, manifest, kind), &scc))
		pod := podOf(t, manifest).Spec
		asked := pod.Containers[0].SecurityContext
		if !scc.AllowHostDirVolumePlugin || scc.AllowPrivilegedContainer ||
			(scc.RunAsUser.Type == "RunAsAny") != (*asked.RunAsUser == 0) ||
			(scc.SELinuxContext.Type == "RunAsAny") != (asked.SELinuxOptions != nil) {
			t.Errorf("%s: %+v does not fit %v", profile, scc, asked)
		}
		for _, volume := range pod.Volumes {
			source, err := json.Marshal(volume.VolumeSource)
			must(t, err)
			if !slices.ContainsFunc(scc.Volumes,
				func(kind string) bool { return strings.HasPrefix(string(source), `{"`+kind+`"`) }) {
				t.Errorf("%s: %s is none of %v", profile, source, scc.Volumes)
			}
		}
		if !slices.Contains(writes(t, manifest), "use securitycontextconstraints in ops") {
			t.Errorf("%s: the agent may only %v", profile, writes(t, manifest))
		}
	}
}

func TestAnOldClusterGetsNoPermissionToWriteNodes(t *testing.T) {
	_, err := template(t, "", "--kube-version=1.29.9")
	if err == nil ||
		!strings.Contains(err.Error(), "set nodeWrites=false") {
		t.Errorf("got %v", err)
	}
	render(t, "nodeWrites: false", "--kube-version=1.29.9")
	render(t, "", "--kube-version=v1.30.0-eks-036c24b")
}

func TestPodsConditionsAreGrantedOnlyWithTheirPolicy(t *testing.T) {
	const values = "{nodeWrites: false, config: {eviction: {namespaces: [batch]}}}"
	for version, want := range map[string]bool{"1.29.9": false, "v1.30.0-eks-036c24b": true} {
		manifest := render(t, values, "--kube-version="+version)
		granted := slices.Contains(writes(t, manifest), "patch pods/status in batch")
		confined := strings.Contains(manifest, "policyName: gleaner-pods")
		if granted != want || confined != want || !slices.Contains(writes(t, manifest), "create pods/eviction in batch") {
			t.Errorf("%s grants %q, and its policy is bound: %v", version, writes(t, manifest), confined)
		}
	}
}

func TestPermissionsFollowTheValues(t *testing.T) {
	const nodes, events = "patch nodes,nodes/status", "create events"
	for values, want := range map[string][]string{
		"":                   {nodes, events},
		"nodeWrites: false":  {events},
		"events: false":      {nodes},
		"profile: read-only": nil,
		"config: {eviction: {namespaces: [batch, ci, batch]}}": {
			nodes, events, "create pods/eviction in batch", "patch pods/status in batch", "create pods/eviction in ci",
			"patch pods/status in ci",
		},
	} {
		manifest := render(t, values)
		if got := writes(t, manifest); !slices.Equal(got, want) {
			t.Errorf("%q grants %q, want %q", values, got, want)
		}
		for _, kind := range []string{"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"} {
			if slices.Contains(want, nodes) && !strings.Contains(manifest, "\nkind: "+kind+"\n") {
				t.Errorf("%q lets agents write nodes without a %s", values, kind)
			}
		}
		c := configOf(t, manifest).Cluster
		if c.NodeLabel != slices.Contains(want, nodes) ||
			c.Events != slices.Contains(want, events) {
			t.Errorf("%q grants %q, but configures %+v", values, want, c)
		}
	}
}

func TestWhatConfigCheckPrintsDoesAsValues(t *testing.T) {
	const file = `{mode: suppress, bestEffort: {selectors: ["!critical,tier in (a,b)"], excludeNamespaces: []},
cpu: {minQuota: 100m, idlePriority: false}, feedback: {maxPressure: off, resetBelow: -0.25}, slo: {namespaces: ["*"]},
promql: {url: "http://prometheus:9090", query: 'max(up{job="{{ a }}"})', target: 20ms}}`
	want, err := config.Parse([]byte(file))
	must(t, err)
	got := configOf(t, render(t, "config:\n  "+strings.ReplaceAll(want.String(), "\n", "\n  ")))
	if got.String() != want.String() {
		t.Errorf("got\n%s\nwant\n%s", got, &want)
	}
}

func TestAConfigChangeLeavesThePodsAlone(t *testing.T) {
	if !reflect.DeepEqual(podOf(t, render(t, "")),
		podOf(t, render(t, "config: {mode: observe, eviction: {namespaces: [batch]}}"))) {
		t.Error("the pod template changed")
	}
}

func TestProfilesMountOnlyWhatTheyNeed(t *testing.T) {
	for values, want := range map[string][]string{
		"":                   {"/sys/fs/cgroup", "/run ro", "/run/gleaner"},
		"runtimeDir: /a/run": {"/sys/fs/cgroup", "/a/run ro", "/run/gleaner"},
		"profile: no-socket": {"/sys/fs/cgroup", "/run/gleaner"},
		"profile: read-only": {"/sys/fs/cgroup ro"},
	} {
		pod := podOf(t, render(t, values)).Spec
		var got []string
		for _, mount := range pod.Containers[0].VolumeMounts {
			volume := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
			if volume.HostPath != nil {
				got = append(got, volume.HostPath.Path+map[bool]string{true: " ro"}[mount.ReadOnly])
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q mounts %q, want %q", values, got, want)
		}
	}
}

func TestValuesReachThePod(t *testing.T) {
	digest := "sha256:" + strings.Repeat("ab", 32)
	values := `{image: {repository: "localhost:5000/a/gleaner", tag: v1, digest: "` + digest + `"},
imagePullSecrets: [{name: pull}],
podLabels: {team: ops, app.kubernetes.io/name: other}, nodeSelector: {pool: mixed}, tolerations: [],
extraArgs: ["--influx-org=one, or: two"], extraEnv: [{name: LAST, value: "1"}]}`
	pod := podOf(t, render(t, values))
	c := pod.Spec.Containers[0]
	if c.Image != "localhost:5000/a/gleaner@"+digest || pod.Spec.ImagePullSecrets[0].Name != "pull" ||
		!maps.Equal(pod.Labels, map[string]string{"team": "ops", "app.kubernetes.io/name": "gleaner"}) ||
		pod.Spec.NodeSelector["pool"] != "mixed" || pod.Spec.Tolerations != nil ||
		!slices.Equal(c.Args, []string{"run", "--influx-org=one, or: two"}) || c.Env[len(c.Env)-1].Name != "LAST" {
		t.Errorf("got %v", &pod)
	}
}

func TestTheNetworkPolicyAdmitsOnlyNamedPeers(t *testing.T) {
	closed := one[networkingv1.NetworkPolicy](t, render(t, "networkPolicy: {enabled: true}"), "NetworkPolicy").Spec
	if closed.Ingress != nil || !slices.Equal(closed.PolicyTypes, []networkingv1.PolicyType{"Ingress"}) {
		t.Errorf("without peers: %v", &closed)
	}
	const values = "networkPolicy: {enabled: true, from: [{podSelector: {matchLabels: {app: scraper}}}], " +
		"egress: [{ports: [{port: 443}]}]}"
	open := one[networkingv1.NetworkPolicy](t, render(t, values), "NetworkPolicy").Spec
	if open.Ingress[0].From[0].PodSelector.MatchLabels["app"] != "scraper" || open.Egress[0].Ports[0].Port.IntVal != 443 ||
		len(open.PolicyTypes) != 2 {
		t.Errorf("with peers: %v", &open)
	}
}
