package e2e

import (
	"fmt"
	"sync"
	"testing"
)

// recap repeats each scenario's first failure at the very end of a test. The failure itself is
// followed by pages of logs, and so is missing from output that has been cut short.
type recap struct {
	mu    sync.Mutex
	lines []string
}

// newRecap must be called before the node starts, so that it prints after the node's logs.
func newRecap(t *testing.T) *recap {
	r := new(recap)
	t.Cleanup(func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, line := range r.lines {
			t.Log(line)
		}
	})
	return r
}

func (r *recap) of(t *testing.T) *recapped { return &recapped{T: t, recap: r} }

// recapped is a scenario's T.
type recapped struct {
	*testing.T
	recap *recap
	first sync.Once
}

func (t *recapped) Errorf(format string, args ...any) {
	t.Helper()
	t.note(fmt.Sprintf(format, args...))
	t.T.Errorf(format, args...)
}

func (t *recapped) Fatalf(format string, args ...any) {
	t.Helper()
	t.note(fmt.Sprintf(format, args...))
	t.T.Fatalf(format, args...)
}

func (t *recapped) note(failure string) {
	t.first.Do(func() {
		t.recap.mu.Lock()
		defer t.recap.mu.Unlock()
		t.recap.lines = append(t.recap.lines, fmt.Sprintf("%s failed: %.600s", t.Name(), failure))
	})
}
