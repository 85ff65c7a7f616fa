//go:build linux

package main

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"gleaner.dev/gleaner/test/workload/report"
)

// lies holds the count that each lying fault puts in every bucket.
var lies = map[report.Fault]string{report.NaN: "NaN", report.Negative: "-5", report.Huge: "1e300"}

func (s *service) routes() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(s.histogram)
	honest := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})

	mux := http.NewServeMux()
	mux.HandleFunc("/work", func(http.ResponseWriter, *http.Request) { time.Sleep(s.wait()) })
	mux.HandleFunc("/metrics", func(w http.ResponseWriter, r *http.Request) {
		s.scrapes.Add(1)
		if fault := *s.fault.Load(); fault != report.Honest {
			misbehave(fault, w, r)
			return
		}
		honest.ServeHTTP(w, r)
	})
	for name, set := range map[string]func(string) error{"cause": s.setCause, "delay": s.setDelay, "fault": s.setFault} {
		mux.HandleFunc("POST /"+name+"/{value}", func(w http.ResponseWriter, r *http.Request) {
			if err := set(r.PathValue("value")); err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
			}
		})
	}
	return mux
}

func (s *service) setCause(text string) error {
	on, err := strconv.ParseBool(text)
	if err == nil {
		s.cause.Store(on)
	}
	return err
}

func (s *service) setDelay(text string) error {
	extra, err := time.ParseDuration(text)
	if err == nil {
		s.extra.Store(int64(extra))
	}
	return err
}

func (s *service) setFault(text string) error {
	fault := report.Fault(text)
	if fault != report.Honest && fault != report.Hang && fault != report.Flood && lies[fault] == "" {
		return fmt.Errorf("unknown fault %q: use none, hang, nan, negative, huge or flood", text)
	}
	s.fault.Store(&fault)
	return nil
}

// misbehave ignores errors: a scraper does well to hang up.
func misbehave(fault report.Fault, w http.ResponseWriter, r *http.Request) {
	const comment = "# " + report.FaultText + "\n"
	switch fault {
	case report.Hang:
		_, _ = io.WriteString(w, comment)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	case report.Flood:
		chunk := strings.Repeat(comment, 4096)
		for sent := 0; sent < 100e6; sent += len(chunk) {
			if _, err := io.WriteString(w, chunk); err != nil {
				return
			}
		}
	default:
		for _, bound := range []string{"0.01", "1", "+Inf"} {
			_, _ = fmt.Fprintf(w, "%s_bucket{note=%q,le=%q} %s\n", report.SLOMetric, report.FaultText, bound, lies[fault])
		}
	}
}
