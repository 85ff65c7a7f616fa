package cluster

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/rest"

	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/pkg/podtracker"
)

// stage is an Actor and an API server whose watch shows only what the test publishes.
type stage struct {
	*story
	t       *testing.T
	actor   *Actor
	config  *rest.Config
	log     strings.Builder
	watched chan *corev1.Node

	mu   sync.Mutex
	node corev1.Node
	// writes holds such as "label true", "resource 500", "mark hog", "evict hog" and "event Starved uid-hog".
	writes []string
	// bodies holds what the last successful write about a pod said.
	bodies map[string]string
	// refuse holds the answers to the writes that start with a key.
	refuse map[string]metav1.Status
}

func newStage(t *testing.T, settings Settings, label, batchCPU string) *stage {
	s := &stage{story: newStory(), t: t, bodies: map[string]string{}, watched: make(chan *corev1.Node), node: corev1.Node{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Node"},
		ObjectMeta: metav1.ObjectMeta{Name: "node", UID: "uid-node", ResourceVersion: "1"},
	}}
	s.setLabel(label)
	s.setResource(batchCPU)
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	config, log := &rest.Config{Host: server.URL, QPS: -1}, slog.New(slog.NewTextHandler(&s.log, nil))
	node, err := kube.NewNode(config, "node")
	if err == nil {
		err = node.Watch(t.Context(), slog.New(slog.DiscardHandler))
	}
	if err == nil {
		s.actor, err = New(Options{Settings: settings, Cluster: config, Node: node, Pods: s.story, Logger: log})
	}
	if err != nil {
		t.Fatal(err)
	}
	s.config = config
	s.actor.now = func() time.Time { return s.now }
	return s
}

func (s *stage) setLabel(value string) {
	if s.node.Labels = nil; value != "" {
		s.node.Labels = map[string]string{EnabledLabel: value}
	}
}

func (s *stage) setResource(amount string) {
	list := corev1.ResourceList{}
	if amount != "" {
		list[podtracker.BatchCPU] = resource.MustParse(amount)
	}
	s.node.Status = corev1.NodeStatus{Capacity: list, Allocatable: list}
}

func (s *stage) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	out := json.NewEncoder(w) // Its errors mean that the client has gone.
	if r.URL.Query().Has("sendInitialEvents") {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	for r.URL.Query().Has("watch") && http.NewResponseController(w).Flush() == nil {
		select {
		case node := <-s.watched:
			_ = out.Encode(metav1.WatchEvent{Type: "MODIFIED", Object: runtime.RawExtension{Object: node}})
		case <-r.Context().Done():
			return
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.URL.Path == "/api/v1/nodes" {
		_ = out.Encode(
			corev1.NodeList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "NodeList"}, Items: []corev1.Node{s.node}},
		)
		return
	}
	if r.Method != http.MethodGet {
		write, apply := s.parse(r)
		s.writes = append(s.writes, strings.TrimSpace(write))
		for prefix, status := range s.refuse {
			if strings.HasPrefix(write, prefix) {
				status.APIVersion, status.Kind, status.Status = "v1", "Status", metav1.StatusFailure
				w.WriteHeader(int(status.Code))
				_ = out.Encode(status)
				return
			}
		}
		apply()
	}
	_ = out.Encode(s.node)
}

func (s *stage) parse(r *http.Request) (write string, apply func()) {
	body, _ := io.ReadAll(r.Body) // A body that is cut short shows as a wrong write.
	var patch struct {
		Metadata struct{ Labels map[string]string }
		Status   struct {
			Capacity map[corev1.ResourceName]string
		}
	}
	_ = json.Unmarshal(body, &patch)
	pod := path.Base(path.Dir(r.URL.Path))
	if strings.Contains(r.URL.Path, "/pods/") && path.Base(r.URL.Path) == "status" {
		return "mark " + pod, func() { s.bodies["mark "+pod] = r.Header.Get("Content-Type") + " " + string(body) }
	}
	switch path.Base(r.URL.Path) {
	case "node":
		return "label " + patch.Metadata.Labels[EnabledLabel], func() { s.setLabel(patch.Metadata.Labels[EnabledLabel]) }
	case "status":
		amount := patch.Status.Capacity[podtracker.BatchCPU]
		return "resource " + amount, func() { s.setResource(amount) }
	case "eviction":
		return "evict " + pod, func() { s.bodies["evict "+pod] = string(body) }
	}
	var event corev1.Event
	scheme := runtime.NewScheme()
	_, _, _ = protobuf.NewSerializer(scheme, scheme).Decode(body, nil, &event)
	return fmt.Sprintf(
		"event %s %s",
		event.Reason,
		event.InvolvedObject.UID,
	), func() { s.bodies["event "+event.Reason] = event.Message }
}

// publish changes the Node as another writer would, and lets the actor see it.
func (s *stage) publish(edit func()) {
	s.mu.Lock()
	edit()
	s.node.ResourceVersion += "0"
	node := s.node.DeepCopy()
	s.mu.Unlock()
	s.watched <- node
	<-s.actor.node.Changed()
	s.actor.step(s.t.Context(), nil)
}

// run plays a span, and returns the writes since the last call.
func (s *stage) run(span time.Duration) (writes []string) {
	s.play(span, func(now tick) { s.actor.step(s.t.Context(), now.Record) })
	s.mu.Lock()
	defer s.mu.Unlock()
	writes, s.writes = s.writes, nil
	return writes
}

// expect takes the writes in any order.
func (s *stage) expect(span time.Duration, want ...string) {
	s.t.Helper()
	if got := s.run(span); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		s.t.Fatalf("the writes are %q, not %q; the log is:\n%s", got, want, &s.log)
	}
}

func (s *stage) said(text string, times int) {
	s.t.Helper()
	if got := strings.Count(s.log.String(), text); got != times {
		s.t.Fatalf("the log says %q %d times, not %d:\n%s", text, got, times, &s.log)
	}
}
