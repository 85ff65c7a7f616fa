//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"gleaner.dev/gleaner/test/workload/report"
)

// maxInFlight bounds the service's requests to itself. One that is due beyond that is left out.
const maxInFlight = 512

// service is slowed by a neighbour's use of CPU, though it needs next to none itself. That stands
// for interference that priority cannot fix, such as through a shared cache.
type service struct {
	base, penalty time.Duration
	neighbour     neighbour
	histogram     prometheus.Histogram

	cause   atomic.Bool
	extra   atomic.Int64 // a time.Duration
	fault   atomic.Pointer[report.Fault]
	scrapes atomic.Int64

	mu   sync.Mutex
	took []time.Duration // since the last report
}

func sloCommand(ctx context.Context, args []string) error {
	s := new(service)
	flags := flag.NewFlagSet("slo", flag.ExitOnError)
	address := flags.String("listen", fmt.Sprintf(":%d", report.SLOPort), "HTTP address")
	rate := flags.Float64("rate", 400, "requests per second")
	flags.DurationVar(&s.base, "base", 5*time.Millisecond, "how long each request waits")
	flags.DurationVar(&s.penalty, "penalty", 0, "how much longer for each core that the other cgroup uses")
	flags.StringVar(&s.neighbour.file, "usage", "", "the other cgroup's cpuacct.usage or v2 cpu.stat file")
	cause := flags.Bool("cause", true, "whether the penalty applies at the start")
	fault := flags.String("fault", string(report.Honest),
		"how scrapes go wrong at the start: hang, nan, negative, huge or flood")
	refresh := flags.Duration("refresh", 0, "how often the histogram takes in new requests; 0 is at once")
	envoy := flags.Bool("envoy", false, "use Envoy's buckets of milliseconds, under a name with no unit")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if !(*rate > 0 && *rate <= 1e5) || s.base < 0 || s.penalty < 0 || s.penalty > 0 && s.neighbour.file == "" {
		return errors.New("slo needs a -rate from above 0 to 100000, no negative duration, and -usage with -penalty")
	}
	s.histogram = newHistogram(ctx, *envoy, *refresh)
	s.cause.Store(*cause)
	if err := errors.Join(s.setFault(*fault), s.neighbour.start(ctx)); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: s.routes(), ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go s.ask(ctx, fmt.Sprintf("http://127.0.0.1:%d/work", listener.Addr().(*net.TCPAddr).Port), *rate)
	go s.report(ctx, json.NewEncoder(os.Stdout))
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

// wait is how long a request takes now.
func (s *service) wait() time.Duration {
	wait := s.base + time.Duration(s.extra.Load())
	if s.cause.Load() {
		wait += time.Duration(float64(s.penalty) * s.neighbour.cores(200*time.Millisecond))
	}
	return wait
}

// ask sends requests at an even rate, whether or not earlier ones were answered.
func (s *service) ask(ctx context.Context, url string, perSecond float64) {
	client := http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: maxInFlight}}
	inFlight := make(chan struct{}, maxInFlight)
	every(ctx, time.Duration(float64(time.Second)/perSecond), func(time.Time) {
		select {
		case inFlight <- struct{}{}:
		default:
			return
		}
		go func() {
			defer func() { <-inFlight }()
			began := time.Now()
			if response, err := client.Get(url); err == nil { // One that fails counts with the time that it took.
				_ = response.Body.Close()
			}
			took := time.Since(began)
			s.histogram.Observe(took.Seconds())
			s.mu.Lock()
			defer s.mu.Unlock()
			s.took = append(s.took, took)
		}()
	})
}

func (s *service) report(ctx context.Context, out *json.Encoder) {
	every(ctx, time.Second, func(now time.Time) {
		s.mu.Lock()
		took := s.took
		s.took = nil
		s.mu.Unlock()
		second := report.Second{
			Time:     now,
			Requests: len(took),
			Cores:    s.neighbour.cores(time.Second),
			Cause:    s.cause.Load(),
			Scrapes:  s.scrapes.Load(),
		}
		if len(took) > 0 {
			second.P99 = report.Summarize(took, time.Hour).P99
		}
		_ = out.Encode(second) // There is nobody else to tell.
	})
}

func every(ctx context.Context, interval time.Duration, do func(now time.Time)) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			do(time.Now())
		case <-ctx.Done():
			return
		}
	}
}
