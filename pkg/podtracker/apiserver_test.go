package podtracker

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// apiServer lists and watches pods, with or without streamed lists. It filters nothing.
type apiServer struct {
	*httptest.Server
	streams bool
	changes chan change

	mu       sync.Mutex
	listed   []*corev1.Pod
	requests []*url.URL
}

type change struct {
	Type   watch.EventType `json:"type"`
	Object runtime.Object  `json:"object"`
}

func newAPIServer(streams bool, pods ...*corev1.Pod) *apiServer {
	s := &apiServer{streams: streams, changes: make(chan change, 1000), listed: pods}
	s.Server = httptest.NewServer(s)
	return s
}

// NewExampleServer serves a best-effort pod, and two web pods of which the first is ready.
func NewExampleServer() *httptest.Server {
	ready, starting := newPod("web-0", ""), newPod("web-1", "")
	ready.Status.PodIP, starting.Status.PodIP = "192.0.2.10", "192.0.2.11"
	ready.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	return newAPIServer(true, newPod("report", "BE"), ready, starting).Server
}

func (s *apiServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.requests = append(s.requests, r.URL)
	pods := s.listed
	s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	out := json.NewEncoder(w) // Its errors mean that the client has gone.

	switch query := r.URL.Query(); {
	case query.Get("watch") != "true":
		list := corev1.PodList{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"},
			ListMeta: metav1.ListMeta{ResourceVersion: "1"},
		}
		for _, pod := range pods {
			list.Items = append(list.Items, *pod)
		}
		_ = out.Encode(list)
		return
	case query.Has("sendInitialEvents") && !s.streams:
		w.WriteHeader(http.StatusUnprocessableEntity)
		return
	case query.Has("sendInitialEvents"):
		for _, pod := range pods {
			_ = out.Encode(change{watch.Added, pod})
		}
		end := newPod("", "")
		end.Annotations = map[string]string{metav1.InitialEventsAnnotationKey: "true"}
		_ = out.Encode(change{watch.Bookmark, end})
	}
	for http.NewResponseController(w).Flush() == nil {
		select {
		case c := <-s.changes:
			if out.Encode(c) != nil || c.Type == watch.Error {
				return
			}
		case <-r.Context().Done():
			return
		}
	}
}

func (s *apiServer) send(kind watch.EventType, pod *corev1.Pod) {
	s.changes <- change{kind, pod.DeepCopy()}
}

// expire ends the watch with 410 Gone. The next list holds the given pods.
func (s *apiServer) expire(pods ...*corev1.Pod) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listed = pods
	s.changes <- change{watch.Error, &metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Reason: metav1.StatusReasonExpired, Code: http.StatusGone,
	}}
}

func newPod(name, class string) *corev1.Pod {
	pod := &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{
			Name:            name,
			Namespace:       "default",
			UID:             types.UID(name + "-1"),
			ResourceVersion: "1",
			Labels:          map[string]string{},
		},
		Spec:   corev1.PodSpec{NodeName: "node-1", Containers: []corev1.Container{{Name: "main"}}},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, QOSClass: corev1.PodQOSBurstable},
	}
	if class != "" {
		pod.Labels[ClassLabel] = class
	}
	return pod
}
