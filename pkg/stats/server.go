package stats

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Server is the agent's read-only HTTP interface: /healthz, /readyz, /metrics and /status. It is for the
// [http.Server] that it is given to, to bound the clients.
type Server struct {
	mux    *http.ServeMux
	influx *Influx

	ready      atomic.Bool
	latest     atomic.Pointer[Record]
	since      atomic.Pointer[time.Time]
	measure    atomic.Pointer[Measure]
	history    history
	namespaces namespaceTotals
}

// NewServer returns a server that has no record yet. influx may be nil.
func NewServer(influx *Influx) *Server {
	s := &Server{mux: http.NewServeMux(), influx: influx}
	registry := prometheus.NewRegistry()
	process := collectors.NewProcessCollector(collectors.ProcessCollectorOpts{})
	registry.MustRegister(collector{s}, collectors.NewGoCollector(), process)
	// Compressing a few kilobytes would cost a megabyte of memory. A limit on requests in flight would
	// let that many slow clients shut out all others.
	s.mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true}))
	s.mux.HandleFunc("GET /healthz", s.healthz)
	s.mux.HandleFunc("GET /readyz", s.readyz)
	s.mux.HandleFunc("GET /status", s.status)
	return s
}

// ServeHTTP implements [http.Handler].
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

// SetReady makes /readyz succeed: the agent could act, though another may still hold the node.
func (s *Server) SetReady() { s.ready.Store(true) }

// SetMeasure gives /status its source of [Status.AllPods].
func (s *Server) SetMeasure(measure Measure) { s.measure.Store(&measure) }

// Add makes record the latest.
func (s *Server) Add(record *Record) {
	s.since.CompareAndSwap(nil, new(record.Time))
	s.history.add(record)
	s.namespaces.add(record)
	s.latest.Store(record)
}

func (r *Record) stalled() bool { return time.Since(r.Time) > max(10*r.Interval, 30*time.Second) }

// healthz fails only for a loop that has turned and then stopped. An agent that waits for the API
// server or for its predecessor would gain nothing from a restart.
func (s *Server) healthz(w http.ResponseWriter, _ *http.Request) {
	if r := s.latest.Load(); r != nil && r.stalled() {
		age := time.Since(r.Time).Round(time.Second)
		http.Error(w, fmt.Sprintf("the last tick was %v ago", age), http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ok")
}

func (s *Server) readyz(w http.ResponseWriter, _ *http.Request) {
	if !s.ready.Load() {
		http.Error(w, "waiting for the API server", http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ok")
}

func (s *Server) status(w http.ResponseWriter, r *http.Request) {
	if peer, err := netip.ParseAddrPort(r.RemoteAddr); err != nil || !peer.Addr().IsLoopback() {
		const refusal = "/status names pods, so it answers on loopback only: use kubectl exec or port-forward"
		http.Error(w, refusal, http.StatusForbidden)
		return
	}
	if s.latest.Load() == nil {
		const refusal = "no tick yet: the agent is starting, or waiting for another agent to leave the node"
		http.Error(w, refusal, http.StatusServiceUnavailable)
		return
	}
	status := Status{Brief: r.URL.Query().Has("brief")}
	if measure := s.measure.Load(); measure != nil && !status.Brief {
		status.AllPods = (*measure)(r.Context())
	}
	status.Record = *s.latest.Load() // Measuring takes a while, so the tick is read after it.
	status.Stalled = status.stalled()
	status.Actions = s.history.recent(time.Now())
	status.Totals = s.namespaces.sinceStart()
	status.Since = *s.since.Load()
	status.describe()
	w.Header().Set("Content-Type", "application/json")
	if err := json.NewEncoder(w).Encode(status); err != nil { // It has written nothing, unless the client has gone.
		http.Error(w, "encode the last tick: "+err.Error(), http.StatusInternalServerError)
	}
}
