package release

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"
)

// monitoring has links to the chart's alerts and dashboards.
const monitoring = "../../deploy/monitoring"

type customResource struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta
	Spec     json.RawMessage
}

// holdsFile checks that a text says what a file of YAML or JSON does.
func holdsFile(t *testing.T, text []byte, file string) {
	t.Helper()
	source, err := os.ReadFile(file)
	must(t, err)
	var got, want any
	must(t, yaml.Unmarshal(text, &got))
	must(t, yaml.Unmarshal(source, &want))
	if !reflect.DeepEqual(got, want) {
		t.Errorf("the chart does not render %s", file)
	}
}

func TestMonitoringIsOffByDefault(t *testing.T) {
	rendered := render(t, "")
	if strings.Contains(rendered, "monitoring.coreos.com") ||
		strings.Contains(rendered, "gleaner-dashboards") {
		t.Errorf("got:\n%s", rendered)
	}
}

func TestTheChartAndItsPackageHoldTheAlertsAndDashboards(t *testing.T) {
	r := Release{Root: "../..", Dir: t.TempDir(), Repository: "gleaner", Version: "v1.0.0", Progress: io.Discard}
	names, err := r.writeDeployment(t.Context(), t.TempDir())
	must(t, err)
	files, err := filepath.Glob(monitoring + "/dashboards/*.json")
	must(t, err)
	for _, chart := range []string{chart, r.path(names[0])} {
		rendered, err := templateOf(t, chart,
			"{prometheusRule: {enabled: true, labels: {release: stack}}, dashboards: {enabled: true, labels: {team: ops}}}")
		must(t, err)
		rule := one[customResource](t, rendered, "PrometheusRule")
		holdsFile(t, rule.Spec, monitoring+"/alerts.yaml")

		dashboards := objects[corev1.ConfigMap](t, rendered, "ConfigMap")[1]
		if len(files) == 0 || len(dashboards.Data) != len(files) {
			t.Errorf("%s has %d dashboards, want %v", chart, len(dashboards.Data), files)
		}
		for _, file := range files {
			holdsFile(t, []byte(dashboards.Data[filepath.Base(file)]), file)
		}
		if rule.Metadata.Labels["release"] != "stack" || dashboards.Labels["grafana_dashboard"] != "1" ||
			dashboards.Labels["team"] != "ops" {
			t.Errorf("the rules have the labels %v, and the dashboards %v", rule.Metadata.Labels, dashboards.Labels)
		}
		lastApplied, err := json.Marshal(dashboards)
		must(t, err)
		annotations := map[string]string{corev1.LastAppliedConfigAnnotation: string(lastApplied)}
		if err := validation.ValidateAnnotationsSize(annotations); err != nil {
			t.Errorf("kubectl apply would fail: %v", err)
		}
	}
}

func TestThePodMonitorGivesTheLabelsThatQueriesSelectBy(t *testing.T) {
	rendered := render(t, "{podMonitor: {enabled: true, labels: {release: stack}}, "+
		"commonLabels: {app.kubernetes.io/name: other}}")
	monitor, pod := one[customResource](t, rendered, "PodMonitor"), podOf(t, rendered)
	var spec struct {
		Selector            struct{ MatchLabels labels.Set }
		JobLabel            string
		PodMetricsEndpoints []struct {
			Port        string
			Relabelings []struct {
				Action, TargetLabel string
				SourceLabels        []string
			}
		}
	}
	must(t, yaml.UnmarshalStrict(monitor.Spec, &spec))
	endpoint := spec.PodMetricsEndpoints[0]
	node := endpoint.Relabelings[0]
	if len(spec.Selector.MatchLabels) == 0 || !spec.Selector.MatchLabels.AsSelector().Matches(labels.Set(pod.Labels)) ||
		endpoint.Port != pod.Spec.Containers[0].Ports[0].Name || pod.Labels[spec.JobLabel] != "gleaner" ||
		node.TargetLabel != "node" || node.SourceLabels[0] != "__meta_kubernetes_pod_node_name" ||
		monitor.Metadata.Labels["release"] != "stack" {
		t.Errorf("%s with the labels %v does not fit a pod with %v", monitor.Spec, monitor.Metadata.Labels, pod.Labels)
	}
}
