package excerpt

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestTheMiddleGoes(t *testing.T) {
	err := Error(fmt.Errorf("read %q: %w", strings.Repeat("€", 1e5), io.EOF))
	text := err.Error()
	if len(text) > 900 || !utf8.ValidString(text) || !strings.HasPrefix(text, `read "€`) ||
		!strings.HasSuffix(text, `€": EOF`) {
		t.Errorf("got %d bytes: %.2000s", len(text), text)
	}
	if !errors.Is(err, io.EOF) || Error(nil) != nil || Of(text) != text {
		t.Error("the cause is lost, nil became an error, or an excerpt was cut again")
	}
}

func TestALogLineIsBounded(t *testing.T) {
	var out strings.Builder
	long := strings.Repeat("x", 1e6)
	log := slog.New(slog.NewTextHandler(&out, &slog.HandlerOptions{ReplaceAttr: Attr}))
	log.Warn(long, "text", long, "error", errors.New(long), "pods", 3)
	line := out.String()
	if len(line) > 3000 || !strings.Contains(line, "level=WARN") || !strings.HasSuffix(line, " pods=3\n") {
		t.Errorf("got %d bytes: %.4000s", len(line), line)
	}
}
