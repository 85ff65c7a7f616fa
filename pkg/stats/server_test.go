package stats

import (
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

const loopback = "127.0.0.1:1"

func get(t *testing.T, s *Server, path, peer string, want int) string {
	t.Helper()
	request, answer := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	request.RemoteAddr = peer
	request.Header.Set("X-Forwarded-For", "127.0.0.1")
	if s.ServeHTTP(answer, request); answer.Code != want {
		t.Fatalf("%s from %s: got %d %s, want %d", path, peer, answer.Code, answer.Body, want)
	}
	return answer.Body.String()
}

func TestProbesFollowTheLoop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := NewServer(nil)
		get(t, s, "/readyz", loopback, http.StatusServiceUnavailable)
		s.SetReady()
		time.Sleep(time.Hour) // It waits for its predecessor.
		get(t, s, "/readyz", loopback, http.StatusOK)
		get(t, s, "/healthz", loopback, http.StatusOK)

		s.Add(&Record{Time: time.Now()})
		time.Sleep(30 * time.Second)
		get(t, s, "/healthz", loopback, http.StatusOK)
		time.Sleep(time.Second)
		if text := get(t, s, "/healthz", loopback, http.StatusServiceUnavailable); !strings.Contains(text, "31s ago") {
			t.Errorf("got %q", text)
		}
		s.Add(&Record{Time: time.Now()})
		get(t, s, "/healthz", loopback, http.StatusOK)
	})
}

func TestAStatusThatCannotBeEncodedIsNoSuccess(t *testing.T) {
	s := NewServer(nil)
	s.Add(&Record{CPU: CPU{Target: units.Percent(math.NaN())}})
	get(t, s, "/status", loopback, http.StatusInternalServerError)
}
