package kube

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// cluster is an API server with one Node and one DaemonSet.
type cluster struct {
	node corev1.Node
	set  appsv1.DaemonSet
	// refuse holds status codes by request, such as "watch pods".
	refuse map[string]int
}

func newCluster() *cluster {
	return &cluster{
		node: corev1.Node{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Node"},
			ObjectMeta: metav1.ObjectMeta{Name: "node-1", Labels: map[string]string{"pool": "a"}},
		},
		set: appsv1.DaemonSet{
			TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "DaemonSet"},
			ObjectMeta: metav1.ObjectMeta{UID: "uid"},
		},
	}
}

func (c *cluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	request := "list " + path.Base(r.URL.Path)
	switch {
	case r.URL.Path == "/api/v1/nodes/node-1":
		request = "get nodes"
	case r.URL.Path == "/apis/apps/v1/namespaces/ns/daemonsets/gleaner":
		request = "get daemonsets"
	case r.URL.Query().Has("sendInitialEvents"):
		w.WriteHeader(http.StatusBadRequest)
		return
	case r.URL.Query().Has("watch"):
		request = "watch " + path.Base(r.URL.Path)
	}
	w.Header().Set("Content-Type", "application/json")
	out := json.NewEncoder(w) // Its errors mean that the client has gone.
	switch {
	case c.refuse[request] != 0:
		w.WriteHeader(c.refuse[request])
	case request == "get nodes":
		_ = out.Encode(c.node)
	case request == "get daemonsets":
		_ = out.Encode(c.set)
	case request == "list nodes":
		_ = out.Encode(
			corev1.NodeList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "NodeList"}, Items: []corev1.Node{c.node}},
		)
	case request == "list pods":
		_ = out.Encode(metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"})
	case http.NewResponseController(w).Flush() == nil:
		<-r.Context().Done()
	}
}

func (c *cluster) connect(t *testing.T) *Node {
	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	node, err := NewNode(&rest.Config{Host: server.URL}, "node-1")
	if err != nil {
		t.Fatal(err)
	}
	return node
}

func TestCheckNamesTheCauseAndTheFix(t *testing.T) {
	for _, c := range []struct {
		request string
		code    int
		want    string
	}{
		{"get nodes", 404, `no node "node-1": set --node-name`},
		{"get nodes", 401, "does not accept the credentials: check the service account"},
		{"get nodes", 403, "no permission to get nodes: grant it"},
		{"list nodes", 403, "no permission to list nodes"},
		{"watch nodes", 403, "no permission to watch nodes"},
		{"list pods", 403, "no permission to list pods"},
		{"watch pods", 403, "no permission to watch pods"},
		{"list pods", 503, "does not answer"},
	} {
		cluster := newCluster()
		cluster.refuse = map[string]int{c.request: c.code}
		_, err := cluster.connect(t).Check(t.Context())
		if err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, ErrUnreachable) != (c.code == 503) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestANodeIsCheckedAndFollowed(t *testing.T) {
	node := newCluster().connect(t)
	if got, err := node.Check(t.Context()); err != nil || got.Name != "node-1" {
		t.Fatalf("got %v, %v", got, err)
	}
	if err := node.Watch(t.Context(), slog.New(slog.DiscardHandler)); err != nil {
		t.Fatal(err)
	}
	if value, known := node.Label("pool"); value != "a" || !known {
		t.Errorf("got %q, %t", value, known)
	}
}

func TestExpectsSuccessor(t *testing.T) {
	refusing := func(request string, code int) func(*cluster) {
		return func(c *cluster) { c.refuse = map[string]int{request: code} }
	}
	selecting := func(pool string) func(*cluster) {
		return func(c *cluster) { c.set.Spec.Template.Spec.NodeSelector = map[string]string{"pool": pool} }
	}
	tainted := func(key string, effect corev1.TaintEffect, tolerations ...corev1.Toleration) func(*cluster) {
		return func(c *cluster) {
			c.node.Spec.Taints, c.set.Spec.Template.Spec.Tolerations = []corev1.Taint{{Key: key, Effect: effect}}, tolerations
		}
	}
	for name, c := range map[string]struct {
		edit     func(*cluster)
		expected bool
		why      string
	}{
		"upgrade":         {selecting("a"), true, "will start another"},
		"deleted":         {refusing("get daemonsets", 404), false, "was deleted"},
		"being deleted":   {func(c *cluster) { c.set.DeletionTimestamp = new(metav1.Now()) }, false, "was deleted"},
		"made again":      {func(c *cluster) { c.set.UID = "other" }, false, "was deleted"},
		"RBAC gone":       {refusing("get daemonsets", 403), false, "may no longer read"},
		"account gone":    {refusing("get daemonsets", 401), false, "may no longer read"},
		"server away":     {refusing("get daemonsets", 503), true, "cannot be read"},
		"node gone":       {refusing("get nodes", 404), false, "node is gone"},
		"node unreadable": {refusing("get nodes", 500), true, "will start another"},
		"other pool":      {selecting("b"), false, "no longer selects"},
		"tainted":         {tainted("gpu", corev1.TaintEffectNoSchedule), false, "no longer selects"},
		"taint tolerated": {
			tainted("gpu", corev1.TaintEffectNoExecute, corev1.Toleration{Operator: corev1.TolerationOpExists}),
			true, "will start another",
		},
		"taint that is soft": {tainted("gpu", corev1.TaintEffectPreferNoSchedule), true, "will start another"},
		"cordoned": {
			tainted(corev1.TaintNodeUnschedulable, corev1.TaintEffectNoSchedule), true, "will start another",
		},
	} {
		cluster := newCluster()
		c.edit(cluster)
		expected, why := cluster.connect(t).
			ExpectsSuccessor(t.Context(), DaemonSet{Namespace: "ns", Name: "gleaner", UID: "uid"})
		if expected != c.expected || !strings.Contains(why, c.why) {
			t.Errorf("%s: got %t, %q", name, expected, why)
		}
	}
	if expected, why := newCluster().connect(t).
		ExpectsSuccessor(t.Context(), DaemonSet{}); expected ||
		!strings.Contains(why, "does not run in") {
		t.Errorf("without a DaemonSet: got %t, %q", expected, why)
	}
}

func TestAnOutageIsLoggedOnceAndSoIsItsEnd(t *testing.T) {
	var log strings.Builder
	var answer error
	source := ReportOutages(
		&cache.ListWatch{WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) {
			return nil, answer
		}},
		"pods",
		slog.New(slog.NewTextHandler(&log, nil)),
	)
	away := errors.New("connection refused")
	for i, step := range []struct {
		answer error
		lines  int
	}{{nil, 0}, {apierrors.NewBadRequest("no streamed lists"), 0}, {away, 1}, {away, 1}, {nil, 2}, {nil, 2}} {
		answer = step.answer
		if _, err := source.WatchWithContext(
			t.Context(),
			metav1.ListOptions{},
		); !errors.Is(err, answer) ||
			strings.Count(log.String(), "\n") != step.lines {
			t.Fatalf("step %d: got %v, and logged:\n%s", i, err, &log)
		}
	}
}
