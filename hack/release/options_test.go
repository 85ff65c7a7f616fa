package release

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
)

// everyObject, with openShift, has the chart render each object but the hook's. More values may follow it.
const (
	everyObject = `createNamespace: true
podMonitor: {enabled: true}
prometheusRule: {enabled: true}
dashboards: {enabled: true}
networkPolicy: {enabled: true}
resourceQuota: {enabled: true}
config: {eviction: {namespaces: [batch]}}
`
	openShift = "--api-versions=security.openshift.io/v1"
)

func TestBadOptionsAreRefused(t *testing.T) {
	for values, cause := range map[string]string{
		"influx: {url: 'http://me:secret@influxdb:8086'}":                     "/influx/url",
		"influx: {url: 'http://influxdb:8086?p=secret'}":                      "/influx/url",
		"influx: {url: 'http://influxdb:8086/?p=secret'}":                     "/influx/url",
		"influx: {url: 'influxdb:8086'}":                                      "/influx/url",
		"influx: {token: secret}":                                             "'token'",
		"updateStrategy: {type: Recreate}":                                    "/updateStrategy/type",
		"updateStrategy: {rollingUpdate: {maxSurge: 101%}}":                   "/maxSurge",
		"updateStrategy: {rollingUpdate: {maxUnavailable: -1}}":               "/maxUnavailable",
		"updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 10%}}": "just one of",
		"updateStrategy: {rollingUpdate: {maxSurge: 0%, maxUnavailable: 0}}":  "just one of",
		"commonLabels: {team: 'two words'}":                                   "/commonLabels/team",
		"extraVolumeMounts: [{name: ca}]":                                     "mountPath",
		"{placement: {enabled: true}, profile: read-only}":                    "placement.enabled needs",
		"{placement: {enabled: true}, config: {memory: {protect: false}}}":    "placement.enabled needs",
		"placement: true": "/placement",
		"enabled: false":  "condition",
	} {
		if _, err := template(t, values); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want an error with %q", values, err, cause)
		}
	}
}

func TestInfluxValuesSetVariablesUnlessEmpty(t *testing.T) {
	for values, want := range map[string]map[string]string{
		"": {},
		"influx: {url: 'https://influxdb:8086/a', org: '007', bucket: db/week}": {
			"URL": "https://influxdb:8086/a", "ORG": "007", "BUCKET": "db/week",
		},
	} {
		got := map[string]string{}
		for _, variable := range podOf(t, render(t, values)).Spec.Containers[0].Env {
			if name, ok := strings.CutPrefix(variable.Name, "GLEANER_INFLUX_"); ok && name != "DIR" {
				got[name] = variable.Value
			}
		}
		if !maps.Equal(got, want) {
			t.Errorf("%q sets %v, want %v", values, got, want)
		}
	}
}

func TestAnUpdateStrategyEitherSurgesOrStopsFirst(t *testing.T) {
	rolling := func(unavailable, surge string) string {
		return `{"type":"RollingUpdate","rollingUpdate":{"maxUnavailable":` + unavailable + `,"maxSurge":` + surge + `}}`
	}
	for given, want := range map[string]string{
		"{}":                                                   rolling(`"10%"`, "0"),
		"{rollingUpdate: {maxUnavailable: 0}}":                 rolling("0", `"10%"`),
		"{rollingUpdate: {maxSurge: 3}}":                       rolling("0", "3"),
		"{rollingUpdate: {maxSurge: 0}}":                       rolling("1", "0"),
		"{rollingUpdate: {maxSurge: 0%}}":                      rolling("1", "0"),
		"{rollingUpdate: {maxUnavailable: 25%}}":               rolling(`"25%"`, "0"),
		"{rollingUpdate: {maxSurge: 0, maxUnavailable: 2}}":    rolling("2", "0"),
		"{rollingUpdate: {maxSurge: null, maxUnavailable: 2}}": rolling("2", "0"),
		"{type: OnDelete, rollingUpdate: {maxSurge: 1}}":       `{"type":"OnDelete"}`,
		"{type: OnDelete, rollingUpdate: null}":                `{"type":"OnDelete"}`,
	} {
		set := one[appsv1.DaemonSet](t, render(t, "updateStrategy: "+given), "DaemonSet")
		got, err := json.Marshal(set.Spec.UpdateStrategy)
		must(t, err)
		if string(got) != want {
			t.Errorf("%s gives %s, want %s", given, got, want)
		}
	}
}

func TestCommonLabelsAreOnEveryObjectAndInNoSelector(t *testing.T) {
	const name = "app.kubernetes.io/name"
	rendered := render(t, everyObject+"commonLabels: {team: ops, tier: '1', "+name+": other}\npodLabels: {tier: ''}",
		openShift)
	for _, object := range metadataOf(t, rendered) {
		if object.Labels["team"] != "ops" || object.Labels["tier"] != "1" || object.Labels[name] != "gleaner" {
			t.Errorf("the %s %s has %v", object.Kind, object.Name, object.Labels)
		}
	}
	set := one[appsv1.DaemonSet](t, rendered, "DaemonSet").Spec
	if !maps.Equal(set.Template.Labels, map[string]string{"team": "ops", "tier": "", name: "gleaner"}) {
		t.Errorf("the pod has %v", set.Template.Labels)
	}
	policy := one[networkingv1.NetworkPolicy](t, rendered, "NetworkPolicy").Spec
	for _, selector := range []map[string]string{set.Selector.MatchLabels, policy.PodSelector.MatchLabels} {
		if !maps.Equal(selector, map[string]string{name: "gleaner"}) {
			t.Errorf("a selector is %v", selector)
		}
	}
}

func TestExtraVolumesAreMountedAndAllowedOnOpenShift(t *testing.T) {
	rendered := render(t, "{extraVolumes: [{name: ca, csi: {driver: certs}}], "+
		"extraVolumeMounts: [{name: ca, mountPath: /etc/ca}]}", openShift)
	pod := podOf(t, rendered).Spec
	var scc struct{ Volumes []string }
	must(t, json.Unmarshal(one[json.RawMessage](t, rendered, "SecurityContextConstraints"), &scc))
	if pod.Volumes[len(pod.Volumes)-1].CSI == nil || !slices.Contains(scc.Volumes, "csi") ||
		!slices.ContainsFunc(pod.Containers[0].VolumeMounts,
			func(m corev1.VolumeMount) bool { return m.MountPath == "/etc/ca" }) {
		t.Errorf("OpenShift allows %v, and the pod is %v", scc.Volumes, &pod)
	}
}

func TestTheRewriteHasTheNewestVersionThatIsServed(t *testing.T) {
	const group = "admissionregistration.k8s.io/"
	for served, want := range map[string]string{
		"": "NO POD IS REWRITTEN", "v1alpha1": "/v1alpha1\nkind: Mutating", "v1alpha1 v1beta1": "/v1beta1\nkind: Mutating",
		"v1 v1beta1": "/v1\nkind: Mutating",
	} {
		var args []string
		for version := range strings.FieldsSeq(served) {
			args = append(args, "--api-versions="+group+version+"/MutatingAdmissionPolicy")
		}
		rendered := render(t, "placement: {enabled: true}", args...)
		if !strings.Contains(rendered, want) || !strings.Contains(rendered, "batchCPU: true") ||
			!strings.Contains(rendered, "batchMemory: true") {
			t.Errorf("with %q the chart lacks %q, or an offer", served, want)
		}
		if strings.Contains(render(t, "placement: null", args...), "kind: Mutating") {
			t.Errorf("with %q the rewrite is on by default", served)
		}
	}
}
