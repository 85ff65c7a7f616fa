package runtimes

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
)

// newDaemon acts like Docker 20.10. It hands over the updates that it is sent.
func newDaemon(t *testing.T, containers map[string]string) (Runtime, <-chan container.Resources) {
	mux, updates := http.NewServeMux(), make(chan container.Resources, 1)
	answer := func(w http.ResponseWriter, code int, text string) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		_, _ = io.WriteString(w, text)
	}
	mux.HandleFunc("/_ping", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Api-Version", "1.41") })
	mux.HandleFunc("GET /v1.41/containers/{id}/json", func(w http.ResponseWriter, r *http.Request) {
		if text, ok := containers[r.PathValue("id")]; ok {
			answer(w, http.StatusOK, text)
		} else {
			answer(w, http.StatusNotFound, `{"message":"No such container"}`)
		}
	})
	mux.HandleFunc("POST /v1.41/containers/plain/update", func(w http.ResponseWriter, r *http.Request) {
		var resources container.Resources
		if err := json.NewDecoder(r.Body).Decode(&resources); err != nil {
			t.Error(err)
		}
		updates <- resources
		answer(w, http.StatusOK, "{}")
	})
	mux.HandleFunc("GET /v1.41/events", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, http.StatusOK, `{"Action":"start","Actor":{"ID":"a"}}`+"\n"+`{"Action":"die","Actor":{"ID":"a"}}`+"\n")
	})
	path := filepath.Join(shortDir(t), "docker.sock")
	server := &httptest.Server{
		Listener: listen(t, path), Config: &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute},
	}
	server.Start()
	t.Cleanup(server.Close)
	return connect(t, path), updates
}

func TestDocker(t *testing.T) {
	described := func(name, host string) string {
		return `{"Config":{"Labels":{"` + nameLabel + `":"` + name + `"}},` +
			`"State":{"Running":true,"StartedAt":"1970-01-01T00:00:07Z"},"HostConfig":{` + host + `}}`
	}
	client, updates := newDaemon(t, map[string]string{
		"plain": described("main", `"CpuQuota":5000`), "nano": described("main", `"NanoCpus":1000000000`),
		"gpu": described("main", `"DeviceRequests":[{"Count":1}]`), "sandbox": described(sandboxName, ""), "partial": "{}",
	})
	want := ContainerState{Name: "main", Running: true, Started: time.Unix(7, 0).UTC(), Bandwidth: minimum}
	if got, err := client.Inspect(t.Context(), "plain"); err != nil || got != want {
		t.Errorf("got %+v (%v), want %+v", got, err, want)
	}
	for _, id := range []string{"nano", "gpu"} {
		if got, err := client.Inspect(t.Context(), id); err != nil || !got.Immutable {
			t.Errorf("%s: got %+v (%v), want it immutable", id, got, err)
		}
	}
	for _, id := range []string{"sandbox", "partial", "missing"} {
		if _, err := client.Inspect(t.Context(), id); !errors.Is(err, ErrNoContainer) {
			t.Errorf("%s: got %v", id, err)
		}
	}
	must(t, client.Update(t.Context(), "plain", minimum))
	if sent := <-updates; sent.CPUQuota != 5000 || sent.CPUPeriod != 100000 || sent.CPUShares != 0 || sent.NanoCPUs != 0 {
		t.Errorf("sent %+v", sent)
	}
}

func TestDockersEvents(t *testing.T) {
	client, _ := newDaemon(t, nil)
	expect := watch(t, client)
	expect(oneLife...)
	expect(Event{Type: Disconnected})
}
