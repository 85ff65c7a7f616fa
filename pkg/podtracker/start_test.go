package podtracker

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

func TestARefusalIsAnError(t *testing.T) {
	pods := newAPIServer(true, newPod("job", "BE"))
	defer pods.Close()
	for _, refused := range []string{"list", "watch"} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Query().Has("watch") == (refused == "watch") {
				w.WriteHeader(http.StatusForbidden)
			} else {
				pods.ServeHTTP(w, r)
			}
		}))
		defer server.Close()
		ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
		defer cancel()
		tracker, err := New(&rest.Config{Host: server.URL}, Options{})
		if err != nil {
			t.Fatal(err)
		}
		if err := tracker.Start(ctx); !apierrors.IsForbidden(err) || !strings.HasPrefix(err.Error(), refused+" pods: ") {
			t.Errorf("start without %s: %v", refused, err)
		}
		if err := tracker.Load(
			ctx,
		); apierrors.IsForbidden(err) != (refused == "list") ||
			err == nil && tracker.Snapshot().BE != 1 {
			t.Errorf("load without %s: %v, %+v", refused, err, tracker.Snapshot())
		}
	}
}

func TestNewRulesNeedNoAPIServer(t *testing.T) {
	job, web := newPod("job", ""), newPod("web", "")
	server := newAPIServer(true, job, web, newPod("pinned", "HP"))
	tracker, events := follow(t, server, Options{})
	expect(t, events, "added job-1 HP", "added pinned-1 HP", "added web-1 HP")
	job.Labels["tier"] = "batch" // No rule asks for it yet, so there is no event.
	server.send(watch.Modified, job)
	web.Status.PodIP, web.Status.PodIPs = "192.0.2.1", []corev1.PodIP{{IP: "192.0.2.1"}, {IP: "2001:db8::1"}}
	server.send(watch.Modified, web)
	if got := expect(t, events, "updated web-1 HP").IPs; !slices.Equal(got, []string{"192.0.2.1", "2001:db8::1"}) {
		t.Errorf("got the addresses %v", got)
	}
	if err := server.Listener.Close(); err != nil {
		t.Fatal(err)
	}
	server.CloseClientConnections()

	tracker.SetRules(Rules{Selectors: []labels.Selector{labels.SelectorFromSet(job.Labels)}})
	if got := expect(t, events, "updated job-1 BE"); got.Rule != "selector tier=batch" {
		t.Errorf("got the rule %q", got.Rule)
	}
	tracker.SetRules(Rules{Namespaces: []string{"default"}})
	expect(t, events, "updated job-1 BE", "updated web-1 BE")
	tracker.SetRules(Rules{})
	if s := tracker.Snapshot(); s.HP != 3 {
		t.Errorf("got %+v", s)
	}
	expect(t, events, "updated job-1 HP", "updated web-1 HP")
}
