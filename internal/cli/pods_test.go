package cli

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gleaner.dev/gleaner/pkg/podtracker"
)

func TestPodsAndCheckRefuseBadFlags(t *testing.T) {
	for line, want := range map[string]string{
		"pods -o yaml":                         `"yaml" is not a format`,
		"pods -l a(":                           "is not a label selector",
		"pods --name *web":                     "it takes a regular expression",
		"pods -n ../x":                         "cannot be the name of a namespace",
		"pods --settle -1s":                    "is negative",
		"pods --timeout -1s":                   "use 0 to wait for ever",
		"pods --wait=":                         "names no pod",
		"pods --wait a,,b":                     "is neither NAME nor",
		"pods --wait a/b/c":                    "is neither NAME nor",
		"pods --wait a/b -n c":                 "outside --namespace c",
		"pods --wait a --watch":                "drop one",
		"pods --configmap gleaner":             "is not NAMESPACE/NAME",
		"pods -c bad.yaml":                     "config bad.yaml: line 1",
		"config check --current suppress.yaml": "add that flag",
	} {
		t.Run(line, func(t *testing.T) {
			if code, stdout, stderr := gleaner(
				t,
				line,
			); code != 1 || stdout != "" || strings.Count(stderr, "\n") != 1 ||
				!strings.Contains(stderr, want) {
				t.Errorf("got %d, %q and %q, want %q", code, stdout, stderr, want)
			}
		})
	}
}

func TestCheckWarnsOfAnEmptyFile(t *testing.T) {
	if code, stdout, stderr := gleaner(
		t,
		"config check empty",
	); code != 0 || !strings.HasPrefix(stdout, "mode: enforce") ||
		!strings.Contains(stderr, "empty is empty") {
		t.Errorf("got %d, %q and %q", code, stdout, stderr)
	}
}

func TestAnAPIServerThatFailsIsNoHang(t *testing.T) {
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer silent.Close()
	strict := httptest.NewServer(
		http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }),
	)
	defer strict.Close()
	for _, c := range []struct{ url, timeout, want string }{
		{silent.URL, "10ms", "has not answered: gave up after 10ms"}, {strict.URL, "0", "log in"},
	} {
		path := filepath.Join(t.TempDir(), "kubeconfig")
		text := strings.Replace(kubeconfig, "https://cluster.invalid", c.url, 1)
		if err := os.WriteFile(path, []byte("# A test's own.\n"+text), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, line := range []string{
			"pods", "pods -o hosts", "pods -c empty --watch", "pods -c empty --wait a", "config check --against-cluster",
		} {
			if code, _, stderr := gleaner(
				t,
				line+" --timeout "+c.timeout+" --kubeconfig "+path,
			); code != 1 ||
				!strings.Contains(stderr, c.want) {
				t.Errorf("%s: got %d and %q, want %q", line, code, stderr, c.want)
			}
		}
	}
}

func TestAWatchShowsOnlyWhatChanges(t *testing.T) {
	web := podtracker.Pod{
		Namespace: "shop",
		Name:      "web",
		UID:       "1",
		IP:        "192.0.2.1",
		IPs:       []string{"192.0.2.1", "2001:db8::1"},
		Class:     "HP",
		Rule:      "default",
	}
	restarted := web
	restarted.Containers = []podtracker.Container{{ID: "new"}}
	for format, want := range map[string]string{
		"hosts": "192.0.2.1\tweb.shop web\n2001:db8::1\tweb.shop web\n\n\n",
		"table": `EVENT    NAMESPACE  NAME  READY  IP                     NODE  QOS  CLASS  RULE
added    shop       web   false  192.0.2.1,2001:db8::1  -     -    HP     default
deleted  shop       web   false  192.0.2.1,2001:db8::1  -     -    HP     default
`,
	} {
		var out strings.Builder
		printer := podPrinter{out: &out, format: format}
		printer.fit([]podtracker.Pod{web})
		for _, update := range []podtracker.Update{
			{Members: []podtracker.Pod{web}, Events: []podtracker.Event{{Type: podtracker.Added, Pod: web}}},
			{Members: []podtracker.Pod{restarted}, Events: []podtracker.Event{{Type: podtracker.Updated, Pod: restarted}}},
			{Events: []podtracker.Event{{Type: podtracker.Deleted, Pod: restarted}}},
		} {
			if err := printer.update(update); err != nil {
				t.Fatal(err)
			}
		}
		if out.String() != want {
			t.Errorf("got\n%s\nwant\n%s", out.String(), want)
		}
	}
}
