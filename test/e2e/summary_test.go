package e2e

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// summary ends the run's output.
var summary runSummary

// runSummary has each scenario's time and first failure. The failure itself is followed by pages of logs, and so is
// missing from output that has been cut short.
type runSummary struct {
	mu       sync.Mutex
	times    []timing
	failures []string
}

type timing struct {
	name string
	took time.Duration
}

func (s *runSummary) took(name string, took time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.times = append(s.times, timing{name, took})
}

func (s *runSummary) failed(name, failure string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures = append(s.failures, fmt.Sprintf("%s failed: %.600s", name, failure))
}

// follow times a scenario with its clean-ups, and returns the T that it is to use.
func (s *runSummary) follow(t *testing.T) *followed {
	began := time.Now()
	t.Cleanup(func() { s.took(t.Name(), time.Since(began)) })
	return &followed{T: t}
}

func (s *runSummary) print(w io.Writer) {
	slices.SortFunc(s.times, func(a, b timing) int { return cmp.Compare(b.took, a.took) })
	var text strings.Builder
	for _, each := range s.times {
		fmt.Fprintf(&text, "%7.1f s  %s\n", each.took.Seconds(), each.name)
	}
	for _, failure := range s.failures {
		fmt.Fprintln(&text, failure)
	}
	_, _ = io.WriteString(w, text.String()) // There is nowhere else to report to.
}

// followed is a scenario's T.
type followed struct {
	*testing.T
	first sync.Once
}

func (t *followed) Errorf(format string, args ...any) {
	t.Helper()
	t.note(fmt.Sprintf(format, args...))
	t.T.Errorf(format, args...)
}

func (t *followed) Fatalf(format string, args ...any) {
	t.Helper()
	t.note(fmt.Sprintf(format, args...))
	t.T.Fatalf(format, args...)
}

func (t *followed) note(failure string) {
	t.first.Do(func() { summary.failed(t.Name(), failure) })
}
