package release

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"gleaner.dev/gleaner/internal/config"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// template renders the chart in the namespace "ops", with the text of a values file.
func template(t *testing.T, values string, args ...string) (string, error) {
	t.Helper()
	return templateOf(t, chart, values, args...)
}

func templateOf(t *testing.T, chart, values string, args ...string) (string, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "values.yaml")
	must(t, os.WriteFile(file, []byte(values), 0o644))
	command := []string{"template", "gleaner", chart, "--namespace=ops", "--values", file}
	return Helm(t.Context(), append(command, args...)...)
}

func render(t *testing.T, values string, args ...string) string {
	t.Helper()
	rendered, err := template(t, values, args...)
	must(t, err)
	return rendered
}

func documents(manifest string) []string {
	return regexp.MustCompile(`(?m)^---$`).Split(manifest, -1)
}

// metadataOf returns every object's kind and metadata.
func metadataOf(t *testing.T, manifest string) (found []metav1.PartialObjectMetadata) {
	t.Helper()
	for _, document := range documents(manifest) {
		var object metav1.PartialObjectMetadata
		must(t, yaml.Unmarshal([]byte(document), &object))
		if object.Kind != "" {
			found = append(found, object)
		}
	}
	return found
}

// objects decodes the documents of one kind. A field that the type lacks is an error, as it is for kubectl.
func objects[T any](t *testing.T, manifest, kind string) (found []T) {
	t.Helper()
	for _, document := range documents(manifest) {
		var meta metav1.TypeMeta
		must(t, yaml.Unmarshal([]byte(document), &meta))
		if meta.Kind == kind {
			var object T
			must(t, yaml.UnmarshalStrict([]byte(document), &object))
			found = append(found, object)
		}
	}
	return found
}

func one[T any](t *testing.T, manifest, kind string) T {
	t.Helper()
	found := objects[T](t, manifest, kind)
	if len(found) != 1 {
		t.Fatalf("%d objects are a %s in:\n%s", len(found), kind, manifest)
	}
	return found[0]
}

func podOf(t *testing.T, manifest string) corev1.PodTemplateSpec {
	t.Helper()
	return one[appsv1.DaemonSet](t, manifest, "DaemonSet").Spec.Template
}

// configOf reads the ConfigMap as the agent does.
func configOf(t *testing.T, manifest string) *config.Config {
	t.Helper()
	parsed, err := config.Parse([]byte(one[corev1.ConfigMap](t, manifest, "ConfigMap").Data["config.yaml"]))
	must(t, err)
	return &parsed
}

// writes lists each permission beyond reading, such as "patch nodes" or "create pods/eviction in batch".
func writes(t *testing.T, manifest string) (granted []string) {
	t.Helper()
	add := func(rules []rbacv1.PolicyRule, where string) {
		for _, rule := range rules {
			for _, verb := range rule.Verbs {
				if !slices.Contains([]string{"get", "list", "watch", "gleaner-confined"}, verb) {
					granted = append(granted, verb+" "+strings.Join(rule.Resources, ",")+where)
				}
			}
		}
	}
	add(one[rbacv1.ClusterRole](t, manifest, "ClusterRole").Rules, "")
	for _, role := range objects[rbacv1.Role](t, manifest, "Role") {
		add(role.Rules, " in "+role.Namespace)
	}
	return granted
}
