package audit

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"gleaner.dev/gleaner/internal/cluster"
	"gleaner.dev/gleaner/internal/config"
	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/pkg/podtracker"
)

// serve lists objects by resource, one to a page. It refuses a resource that has "forbidden".
func serve(t *testing.T, objects map[string][]string) *kube.Reader {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		items := objects[path.Base(r.URL.Path)]
		switch at, _ := strconv.Atoi(r.FormValue("continue")); {
		case at >= len(items):
			_, _ = fmt.Fprint(w, "{}")
		case items[at] == "forbidden":
			w.WriteHeader(http.StatusForbidden)
		default:
			_, _ = fmt.Fprintf(w, `{"metadata":{"continue":"%d"},"items":[%s]}`, at+1, items[at])
		}
	}))
	t.Cleanup(server.Close)
	api, err := kube.NewReader(&rest.Config{Host: server.URL}, time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	return api
}

func TestOnlyALabelThatWouldChangeAClassIsAMistake(t *testing.T) {
	object := func(namespace, name, own, pods string) string {
		return fmt.Sprintf(`{"metadata":{"namespace":%q,"name":%q,"labels":{%q:%q}},
			"spec":{"template":{"metadata":{"labels":{%s}}}}}`,
			namespace, name, podtracker.ClassLabel, own, pods)
	}
	api := serve(t, map[string][]string{
		"namespaces": {object("", "data", "be", ""), object("", "ci-1", "BE", ""), object("", "shop", "HP", "")},
		"deployments": {
			object(
				"data",
				"wrong",
				"BE",
				"",
			),
			object("data", "right", "BE", `"hyperpilot.io/wclass":"best-effort"`),
			object("data", "tag", "gold", ""),
			object("ci-1", "ruled", "BE", ""),
			object("ci-1", "controller", "HP", ""),
		},
		"statefulsets": {"forbidden"},
		"daemonsets":   {object("ci-1", "daemon", "BE", "")},
	})
	found, err := Labels(t.Context(), api, "", podtracker.Rules{Namespaces: []string{"ci-*"}})
	var got []string
	for _, m := range found {
		got = append(got, m.About.Namespace+"/"+m.About.Name)
	}
	if want := "data/data data/wrong ci-1/controller ci-1/daemon"; strings.Join(got, " ") != want ||
		!strings.Contains(fmt.Sprint(err), "list statefulsets") {
		t.Errorf("got %q and %v, want %s", got, err, want)
	}
}

func TestOnlyTheFirstReadyAgentLooks(t *testing.T) {
	agent := func(name, ready, deleted string) string {
		return fmt.Sprintf(`{"metadata":{"name":%q,"deletionTimestamp":%s,
			"ownerReferences":[{"name":"gleaner","controller":true}]},
			"status":{"conditions":[{"type":"Ready","status":%q}]}}`, name, cmp.Or(deleted, "null"), ready)
	}
	api := serve(t, map[string][]string{"pods": {
		agent(
			"down",
			"False",
			"",
		),
		agent("leaving", "True", `"2026-01-01T00:00:00Z"`),
		agent("first", "True", ""),
		agent("second", "True", ""),
	}})
	for pod, want := range map[string]string{"first": "gleaner", "second": "", "unknown": ""} {
		if set, err := (&Auditor{API: api, Namespace: "gleaner", Pod: pod}).turn(
			t.Context(),
		); set.Name != want ||
			err != nil {
			t.Errorf("%s: got %v and %v", pod, set, err)
		}
	}
}

func TestRulesAreJudgedOnceForEachConfig(t *testing.T) {
	objects := map[string][]string{"pods": {"{}"}}
	var advice []cluster.Advice
	a := &Auditor{API: serve(t, objects), Advise: func(all []cluster.Advice) { advice = all }, Log: slog.Default()}
	c, err := config.Parse([]byte("bestEffort.selectors: [tier=nightly]"))
	for i, step := range []struct {
		config *config.Config
		want   int
	}{{&c, 0}, {&c, 0}, {new(c), 1}} {
		err = cmp.Or(err, a.look(t.Context(), step.config, cluster.Advice{}.About))
		if err != nil || len(advice) != step.want {
			t.Errorf("step %d: got %v and %v", i, advice, err)
		}
		objects["pods"] = nil // The night's jobs have ended.
	}
}

func TestAWorkloadOwnsItsOwnPodsOnly(t *testing.T) {
	for pair, want := range map[string]bool{
		"Deployment web ReplicaSet web-5d8f": true, "Deployment web ReplicaSet web-batch-5d8f": false,
		"Deployment web Job web-1":      false,
		"Deployment web Deployment web": true, "CronJob etl Job etl-2931": true, "StatefulSet db StatefulSet db": true,
		"StatefulSet db DaemonSet db": false, "   ": false,
	} {
		part := strings.Split(pair, " ")
		if got := (Workload{part[0], part[1]}).Owns(podtracker.Owner{Kind: part[2], Name: part[3]}); got != want {
			t.Errorf("%q: got %t", pair, got)
		}
	}
}
