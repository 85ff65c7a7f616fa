package kube

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
)

// stopCase holds the API server's answers to the deletion and to the reads after it, and what Stop is to return.
type stopCase struct {
	deleted, read int
	notHelms      bool
	gone          bool
	failure       string
}

// handler calls giveUp if the DaemonSet outlasts its deletion.
func (c stopCase) handler(t *testing.T, giveUp func()) http.HandlerFunc {
	var deleted atomic.Bool
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/apis/apps/v1/namespaces/ops/daemonsets/gleaner" {
			t.Errorf("asked for %s", r.URL.Path)
		}
		switch {
		case r.Method == http.MethodDelete:
			if body, _ := io.ReadAll(r.Body); !strings.Contains(string(body), "Foreground") {
				t.Errorf("deleted with %q", body)
			}
			deleted.Store(true)
			w.WriteHeader(c.deleted)
		case !deleted.Load() && c.deleted != http.StatusNotFound:
			release := map[bool]string{false: "gleaner"}[c.notHelms]
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"apiVersion":"apps/v1","kind":"DaemonSet",
				"metadata":{"annotations":{"meta.helm.sh/release-name":"`+release+`"}}}`)
		default:
			w.WriteHeader(c.read)
			if c.read == http.StatusOK {
				giveUp()
			}
		}
	}
}

func TestStop(t *testing.T) {
	for name, c := range map[string]stopCase{
		"its pods go":      {deleted: http.StatusOK, read: http.StatusNotFound, gone: true},
		"it is not there":  {deleted: http.StatusNotFound, read: http.StatusNotFound, gone: true},
		"a pod stays":      {deleted: http.StatusOK, read: http.StatusOK},
		"it is not Helm's": {notHelms: true, failure: "no Helm release"},
		"no permission":    {deleted: http.StatusForbidden, failure: "delete the DaemonSet ops/gleaner"},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, giveUp := context.WithCancel(t.Context())
			defer giveUp()
			server := httptest.NewServer(c.handler(t, giveUp))
			defer server.Close()
			gone, err := DaemonSet{Namespace: "ops", Name: "gleaner"}.Stop(ctx, &rest.Config{Host: server.URL})
			if gone != c.gone || (err != nil) != (c.failure != "") || err != nil && !strings.Contains(err.Error(), c.failure) {
				t.Errorf("got %v, %v", gone, err)
			}
		})
	}
}

func TestAnAgentWithLessAccessIsNoSuccessor(t *testing.T) {
	for _, c := range []struct {
		own, next string
		expected  bool
	}{
		{"full", "no-socket", false}, {"full", "read-only", false}, {"no-socket", "read-only", false},
		{"full", "full", true}, {"no-socket", "full", true}, {"read-only", "no-socket", true},
		{"", "read-only", true}, {"full", "", true}, {"full", "of-a-later-release", true},
	} {
		cluster := newCluster()
		cluster.set.Annotations = map[string]string{"gleaner.dev/profile": c.next}
		expected, why := cluster.connect(t).
			ExpectsSuccessor(t.Context(), DaemonSet{Namespace: "ns", Name: "gleaner", UID: "uid", Profile: c.own})
		if expected != c.expected || !expected && !strings.Contains(why, c.next) {
			t.Errorf("from %q to %q: got %t, %q", c.own, c.next, expected, why)
		}
	}
}
