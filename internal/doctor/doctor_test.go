package doctor

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"gleaner.dev/gleaner/pkg/podtracker"
)

func wantFindings(t *testing.T, findings []Finding, want ...string) {
	t.Helper()
	var text strings.Builder
	for _, f := range findings {
		fmt.Fprintln(&text, f.Check, f.Verdict, f.Detail)
		if (f.Fix == "") != (f.Verdict == OK) {
			t.Errorf("all but a pass have a fix: %+v", f)
		}
	}
	for _, line := range want {
		if !strings.Contains(text.String(), line) {
			t.Errorf("no %q in\n%s", line, &text)
		}
	}
}

func TestAClusterIsOnlyRead(t *testing.T) {
	var nodes []string
	for i, kernel := range []string{"5.4.0-1-aws", "5.4.0-1-aws", "5.4.0-1-aws", "5.4.0-1-aws", "5.15.0", ""} {
		nodes = append(
			nodes,
			fmt.Sprintf(`{"metadata":{"name":"n%d"},"status":{"nodeInfo":{"kernelVersion":%q}}}`, i, kernel),
		)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		last, body := filepath.Base(r.URL.Path), "{}"
		if r.Method != http.MethodGet && last != "subjectaccessreviews" {
			t.Errorf("got %s %s", r.Method, r.URL)
		}
		w.Header().Set("Content-Type", "application/json")
		switch {
		case last == "nodes":
			body = `{"apiVersion":"v1","kind":"NodeList","items":[` + strings.Join(nodes, ",") + `]}`
		case last == "pods":
			body = `{"apiVersion":"v1","kind":"PodList"}`
		case last == "subjectaccessreviews":
			body = `{"status":{"allowed":true}}`
		case last == "horizontalpodautoscalers" && r.FormValue("continue") == "":
			body = `{"metadata":{"continue":"more"}}`
		case last == "horizontalpodautoscalers":
			w.WriteHeader(http.StatusInternalServerError)
		}
		_, _ = w.Write([]byte(body))
	}))
	defer server.Close()
	wantFindings(
		t,
		Run(t.Context(), Options{Cluster: &rest.Config{Host: server.URL}, Namespace: "gleaner", Timeout: time.Minute}),
		"kernel warn unless the vendor of Linux 5.4.0-1-aws",
		"(on n0, n1, n2 and 1 more)",
		"kernel ok Linux 5.15.0",
		"kernel skip",
		"memory skip",
		"rbac ok",
		"policy fail",
		"hpa fail cannot list",
	)
}

func TestKernelsThatLackALever(t *testing.T) {
	const stat = "cpu  1 1 1 1 1 1 1 1 0 0\ncpu0 1 1 1 1 1 1 1 1 0 0\n"
	for lacking, want := range map[string]string{
		"":                      "kernel ok Linux 4.2 has quotas, the idle class and CPU pressure",
		"kubepods/cpu.pressure": "feedback needs an SLO",
		"kubepods/cpu.idle":     "kernel warn the kernel has no cpu.idle",
		"kubepods/cpu.max":      "kernel fail Linux 4.2 gives pods no CPU quota",
		"kubepods/cpu.weight":   "cgroups fail the cgroup tree is read-only and there is no runtime socket",
		"stat":                  "kernel fail cannot read the node's load",
	} {
		root := t.TempDir()
		for name, text := range map[string]string{
			"stat": stat, "sys/kernel/osrelease": "4.2\n", "cgroup.controllers": "cpu", "kubepods/cpu.max": "max 100000",
			"kubepods/cpu.idle": "0", "kubepods/cpu.weight": "1", "kubepods/cpu.pressure": "some avg10=0 total=1",
		} {
			if path := filepath.Join(root, name); name != lacking {
				if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
					t.Fatal(err)
				}
			}
		}
		other := httptest.NewServer(http.NotFoundHandler())
		_, port, _ := net.SplitHostPort(other.Listener.Addr().String())
		host := &Host{Node: "n", CgroupMount: root, ProcMount: root, RuntimeEndpoint: "none", Port: port}
		wantFindings(t, Run(t.Context(), Options{Host: host, NoCluster: errors.New("no kubeconfig"), Timeout: time.Minute}),
			want, "cluster fail no kubeconfig", "agent fail the agent answered 404", "runtime warn", "rivals skip")
		other.Close()
	}
}

func TestRivalsAreKnownByTheirImages(t *testing.T) {
	for image, want := range map[string]string{
		"mirror:5000/koordinator-sh/koordlet:v1.7.0": "Koordinator",
		"volcanosh/vc-agent:v1@sha256:0a":            "Volcano",
		"kubewharf/katalyst-agent":                   "Katalyst",
		"crane-agent:latest":                         "Crane",
		"mirror:5000/hyperpilot/controller":          "be-controller",
		"volcanosh/vc-agent-scheduler:v1":            "",
		"ingress-nginx/controller":                   "",
		"kube-controller:koordlet":                   "",
	} {
		var got string
		if r := rivalIn(
			&corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Image: "sidecar"}, {Image: image}}}},
		); r != nil {
			got = r.name
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", image, got, want)
		}
	}
}

func TestAVPAFollowsTheClosestPolicy(t *testing.T) {
	const all, main = `{"containerName":"*",`, `{"containerName":"main",`
	for policies, want := range map[string]bool{
		"":                                       true,
		all + `"mode":"Off"}`:                    false,
		all + `"controlledResources":[]}`:        false,
		`{"containerName":"other","mode":"Off"}`: true,
		main + `"mode":"Auto"},` + all + `"mode":"Off"}`:                     true,
		all + `"mode":"Auto"},` + main + `"controlledResources":["memory"]}`: false,
	} {
		var v vpa
		if err := json.Unmarshal([]byte(`{"spec":{"resourcePolicy":{"containerPolicies":[`+policies+`]}}}`), &v); err != nil {
			t.Fatal(err)
		}
		if got := v.onCPU(podtracker.Container{Name: "main", Kind: podtracker.Regular}); got != want {
			t.Errorf("%s: got %t", policies, got)
		}
	}
}
