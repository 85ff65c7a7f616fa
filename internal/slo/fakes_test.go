package slo

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gleaner.dev/gleaner/internal/verdict"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
)

const (
	ok200 = "HTTP/1.1 200 OK\r\n\r\n"
	// secret stands for whatever a server sends.
	secret = "hunter2"
)

// server writes a raw answer.
type server func(w io.Writer, r *http.Request)

func says(text string) server {
	return func(w io.Writer, _ *http.Request) { _, _ = io.WriteString(w, text) }
}

// serving adds that many samples at each scrape, all in the bucket from 10 to 20 ms or else in the one from 20 to 100.
func serving(samples int, slow bool) server {
	total := 0
	return func(w io.Writer, _ *http.Request) {
		total += samples
		fast := total
		if slow {
			fast = 0
		}
		_, _ = io.WriteString(w, ok200+buckets("0.01", 0, "0.02", fast, "0.1", total, "+Inf", total))
	}
}

// buckets takes pairs of a bound and a count.
func buckets(pairs ...any) string {
	var text strings.Builder
	for i := 0; i < len(pairs); i += 2 {
		fmt.Fprintf(&text, "m_bucket{le=\"%v\"} %v\n", pairs[i], pairs[i+1])
	}
	return text.String()
}

type feed chan podtracker.Event

func (f feed) Subscribe(context.Context) <-chan podtracker.Event { return f }

// world is a running monitor, on a fake clock and a network that is all in memory.
type world struct {
	*testing.T
	*Monitor
	here, elsewhere feed

	mu       sync.Mutex
	servers  map[string]server
	dialled  map[string]int
	logged   strings.Builder
	watching context.Context
}

func allowing(namespaces ...string) Settings {
	settings := DefaultSettings()
	settings.Namespaces = namespaces
	return settings
}

func story(t *testing.T, settings Settings, play func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, here: make(feed), elsewhere: make(feed), servers: map[string]server{}, dialled: map[string]int{}}
		w.Monitor = New(Options{
			Settings: settings, Node: "node-1.example", Pods: w.here, Logger: slog.New(slog.NewTextHandler(w, nil)),
		})
		w.dial = w.connect
		w.watchCluster = func(ctx context.Context) (<-chan podtracker.Event, error) {
			w.watching = ctx
			return w.elsewhere, nil
		}
		go w.Monitor.Run(t.Context())
		synctest.Wait()
		play(w)
	})
}

func (w *world) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.logged.Write(line)
}

func (w *world) connect(_ context.Context, _, address string) (net.Conn, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.dialled[address]++
	serve := w.servers[address]
	if serve == nil {
		return nil, &net.DNSError{Name: address}
	}
	near, far := net.Pipe()
	go func() {
		defer func() { _ = far.Close() }()
		if request, err := http.ReadRequest(bufio.NewReader(far)); err == nil {
			serve(far, request)
		}
	}()
	return near, nil
}

func (w *world) listen(address string, s server) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.servers[address] = s
}

// qosPod is ready at 192.0.2.n, with a target of 50 ms. The annotations are pairs of a name and a value.
func qosPod(n int, annotations ...string) podtracker.Pod {
	name := fmt.Sprint("web-", n)
	pod := podtracker.Pod{
		Name: name, Namespace: "shop", UID: types.UID(name), Node: "node-1.example", IP: fmt.Sprint("192.0.2.", n),
		Class: podtracker.HP, Watched: true, Ready: true, Created: time.Unix(int64(n), 0),
		SLO: map[string]string{"port": "80", "metric": "m", "target": "50ms"},
	}
	for i := 0; i < len(annotations); i += 2 {
		pod.SLO[annotations[i]] = annotations[i+1]
	}
	return pod
}

func (w *world) put(pod podtracker.Pod) { w.send(w.here, podtracker.Updated, pod) }

func (w *world) run(pod podtracker.Pod, s server) {
	w.listen(pod.IP+":80", s)
	w.put(pod)
}

func (w *world) send(to feed, kind podtracker.EventType, pod podtracker.Pod) {
	pod.SLO = maps.Clone(pod.SLO)
	to <- podtracker.Event{Type: kind, Pod: pod}
	synctest.Wait()
}

func (w *world) configure(settings Settings) {
	w.Configure(settings)
	synctest.Wait()
}

// after steps the fake clock.
func (w *world) after(d time.Duration) (verdict.Signal, stats.Sources) {
	time.Sleep(d)
	synctest.Wait()
	return w.Read(time.Now())
}

// wantFailure checks that the only source has failed for a cause, with one line in the log and nothing that it sent.
func (w *world) wantFailure(cause string) {
	w.Helper()
	signal, health := w.after(time.Minute)
	if signal.Known || health.Failing != 1 || health.OK+health.Waiting != 0 ||
		!strings.Contains(health.Problems[0].Cause, cause) {
		w.Errorf("got %+v and %+v, want one source that fails with %q", signal, health, cause)
	}
	if log := w.logged.String(); strings.Count(log, "\n") != 1 || strings.Contains(log+fmt.Sprint(health), secret) {
		w.Errorf("the log is %q, and the health %+v", log, health)
	}
}
