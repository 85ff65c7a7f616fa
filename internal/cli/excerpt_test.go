package cli

import (
	"errors"
	"io"
	"strings"
	"testing"
)

func TestNoOutputQuotesALongValueWhole(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	var refusal, logged, table strings.Builder
	Main(t.Context(), "test", []string{"status", "--output", long}, io.Discard, &refusal)
	log, err := newLogger(&logged, "info")
	if err != nil {
		t.Fatal(err)
	}
	log.Warn("a call failed", "error", errors.New(long+": try again"))
	var g grid
	g.row("Problem:", long+": mend it")
	if err := g.writeTo(&table); err != nil {
		t.Fatal(err)
	}
	for advice, text := range map[string]string{"use table or json": refusal.String(), "try again": logged.String(), "mend it": table.String()} {
		if len(text) > 1024 || !strings.Contains(text, advice) {
			t.Errorf("want a short line with %q, got %d bytes: %.100s", advice, len(text), text)
		}
	}
}
