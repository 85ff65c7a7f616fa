package cli

import (
	"errors"
	"io"
	"log"
	"os"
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
	for advice, text := range map[string]string{
		"use table or json": refusal.String(), "try again": logged.String(), "mend it": table.String(),
	} {
		if len(text) > 1024 || !strings.Contains(text, advice) {
			t.Errorf("want a short line with %q, got %d bytes: %.100s", advice, len(text), text)
		}
	}
}

// A transport logs the greeting of a server that does not speak HTTP, if that comes before the request has gone.
func TestWhatLibrariesLogByThemselvesIsDropped(t *testing.T) {
	var out strings.Builder
	log.SetOutput(&out)
	defer log.SetOutput(os.Stderr)
	if _, err := newLogger(&out, "debug"); err != nil {
		t.Fatal(err)
	}
	if log.Print("a server's text"); out.Len() > 0 {
		t.Errorf("it logged %q", &out)
	}
}
