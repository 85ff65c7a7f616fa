package fleet

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// cluster serves running agents, named NODE.AGE, and refuses to list nodes. forward returns the
// messages that follow a request to an agent.
func cluster(t *testing.T, names []string, forward func(pod string) []string) *Fleet {
	list := corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}}
	for _, name := range names {
		node, age, _ := strings.Cut(name, ".")
		list.Items = append(list.Items, corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Namespace:         "gleaner",
				Name:              name,
				CreationTimestamp: metav1.Unix(int64(100-len(age)), 0),
			},
			Spec:   corev1.PodSpec{NodeName: node},
			Status: corev1.PodStatus{Phase: corev1.PodRunning},
		})
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/api/v1/nodes", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
	mux.HandleFunc("/api/v1/namespaces/gleaner/pods", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(list)
	})
	mux.HandleFunc("/api/v1/namespaces/gleaner/pods/{pod}/portforward", func(w http.ResponseWriter, r *http.Request) {
		socket, err := (&websocket.Upgrader{Subprotocols: []string{protocol}}).Upgrade(w, r, nil)
		if err != nil {
			t.Error(err)
			return
		}
		defer func() { _ = socket.Close() }()
		_, _, _ = socket.ReadMessage()
		for _, message := range append([]string{"\x00\x19\x26", "\x01\x19\x26"}, forward(r.PathValue("pod"))...) {
			_ = socket.WriteMessage(websocket.BinaryMessage, []byte(message))
		}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	f, err := New(&rest.Config{Host: server.URL}, "gleaner", time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func answer(status, body string) []string {
	return []string{fmt.Sprintf("\x00HTTP/1.1 %s\r\nContent-Length: %d\r\n\r\n", status, len(body)), "", "\x00" + body}
}

func TestEachFaultStaysInItsRow(t *testing.T) {
	good := answer("200 OK", `{"node":"n","parts":[{"part":"any"}]}`)
	agents := map[string][]string{
		"a.":      good,
		"b.":      {"\x01connection refused"},
		"c.":      nil,
		"d.":      answer("200 OK", "<html>"),
		"e.":      answer("200 OK", "{}"),
		"f.new":   answer("503 Service Unavailable", "no tick yet"),
		"f.older": good,
		"g.new":   good,
		"g.older": nil,
		"i.":      answer("200 OK", `{"node":"n","load":{}}`),
		"h.":      answer("503 Service Unavailable", "no tick yet"),
	}
	f := cluster(t, slices.Collect(maps.Keys(agents)), func(pod string) []string { return agents[pod] })
	answers, err := f.AskAll(t.Context(), "")
	want := []string{
		"a. true",
		"connection refused",
		"was closed",
		"read the agent's status",
		"names no node",
		"f.older true",
		"g.new true",
		"no tick yet",
		"of another version",
	}
	if err != nil || len(answers) != len(want) {
		t.Fatalf("got %v and %v", answers, err)
	}
	for i, a := range answers {
		if got := fmt.Sprintln(a.Pod, a.Status != nil, a.Error); !strings.Contains(got, want[i]) {
			t.Errorf("got %q, want %q", got, want[i])
		}
	}
	if _, err := f.AskAll(t.Context(), "pool=a"); err == nil {
		t.Error("a selector was ignored for want of permission")
	}
}

func TestManyNodesAreAskedAFewAtATime(t *testing.T) {
	var names []string
	for i := range 20 * atOnce {
		names = append(names, fmt.Sprintf("node-%03d.", i))
	}
	var open atomic.Int32
	full := make(chan struct{})
	fill := sync.OnceFunc(func() { close(full) })
	f := cluster(t, names, func(string) []string {
		defer open.Add(-1)
		if now := open.Add(1); now > atOnce {
			t.Errorf("%d port-forwards are open", now)
		} else if now == atOnce {
			fill()
		}
		<-full // Nobody answers until all of the first are asked.
		return answer("200 OK", `{"node":"n","parts":[{"part":"any"}]}`)
	})
	answers, err := f.AskAll(t.Context(), "")
	if err != nil ||
		!slices.EqualFunc(answers, names, func(a Answer, name string) bool { return a.Pod == name && a.Status != nil }) {
		t.Errorf("got %v and %v", answers, err)
	}
}

func TestAHugeAnswerIsRefusedInFewWords(t *testing.T) {
	long := strings.Repeat("x", 10_000)
	for name, c := range map[string]struct{ answer, want string }{
		"status line": {"HTTP/1.1 500 " + long + "\r\n\r\n", "answered 500"},
		"not HTTP":    {long + "\r\n", "malformed"},
		"headers": {
			"HTTP/1.1 200 OK\r\n" + strings.Repeat("A: b\r\n", 1e5) + "\r\n" + `{"node":"n"}`, "ask the agent",
		},
		"a long value": {"HTTP/1.1 200 OK\r\n\r\n" + `{"node":"` + strings.Repeat("n", 8<<20) + `"}`, "too large"},
		"a list of pods": {
			"HTTP/1.1 200 OK\r\n\r\n" + `{"node":"n","pods":[` + strings.Repeat("{},", 1e6) + `{}]}`, "too large",
		},
	} {
		conn := struct {
			io.ReadCloser
			io.Writer
		}{io.NopCloser(strings.NewReader(c.answer)), io.Discard}
		if _, err := ask(
			t.Context(),
			conn,
			Full,
		); err == nil || !strings.Contains(err.Error(), c.want) ||
			len(err.Error()) > 1000 {
			t.Errorf("%s: got %.1100v", name, err)
		}
	}
}

func TestEveryPhaseOfACrashLoopIsNamed(t *testing.T) {
	ended := corev1.ContainerState{
		Terminated: &corev1.ContainerStateTerminated{Reason: "Error", ExitCode: 1, Message: "a warning\nthe cause\n"},
	}
	runsFor := func(d time.Duration) corev1.ContainerState {
		return corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(time.Now().Add(-d))}}
	}
	const loops = "the agent crash-loops (Error, exit code 1: the cause)"
	for i, c := range []struct {
		now, last corev1.ContainerState
		want      string
	}{
		{ended, corev1.ContainerState{}, loops},
		{corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{}}, ended, loops},
		{runsFor(time.Second), ended, loops},
		{runsFor(time.Hour), ended, "<nil>"}, {runsFor(time.Second), corev1.ContainerState{}, "<nil>"},
	} {
		pod := &corev1.Pod{
			Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{State: c.now, LastTerminationState: c.last}}},
		}
		if got := fmt.Sprint(crashOf(pod)); got != c.want {
			t.Errorf("case %d: got %s, want %s", i, got, c.want)
		}
	}
}
