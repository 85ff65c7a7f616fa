package excerpt

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
)

const (
	// keptAtEachEnd is in bytes. A message starts with what failed and ends with what to do about it, so the middle goes.
	keptAtEachEnd = 400
	// longestWhole leaves room for the note in the middle, so that an excerpt is not cut again.
	longestWhole = 2*keptAtEachEnd + 100
	// mostNames is how many names are listed before the rest are counted.
	mostNames = 3
)

// Of returns text, with its middle left out if it is long.
func Of(text string) string {
	if len(text) <= longestWhole {
		return text
	}
	head := strings.ToValidUTF8(text[:keptAtEachEnd], "")
	tail := strings.ToValidUTF8(text[len(text)-keptAtEachEnd:], "")
	leftOut := len(text) - 2*keptAtEachEnd
	return fmt.Sprintf("%s[%d bytes left out]%s", head, leftOut, tail)
}

// Names lists the first few of what may be thousands of names, in order and each once, and counts the rest.
func Names(names []string) string {
	sorted := slices.Sorted(slices.Values(names))
	distinct := slices.Compact(sorted)
	if len(distinct) <= mostNames {
		return strings.Join(distinct, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(distinct[:mostNames], ", "), len(distinct)-mostNames)
}

// Error returns an error that wraps err, and has an excerpt of its message. It returns nil for nil.
func Error(err error) error {
	if err == nil {
		return nil
	}
	return shortened{err}
}

type shortened struct{ cause error }

func (s shortened) Error() string { return Of(s.cause.Error()) }
func (s shortened) Unwrap() error { return s.cause }

// Attr is a [slog.HandlerOptions.ReplaceAttr] that shortens each long value.
func Attr(_ []string, attr slog.Attr) slog.Attr {
	kind := attr.Value.Kind()
	if kind != slog.KindString && kind != slog.KindAny {
		return attr
	}
	text := attr.Value.String()
	if len(text) <= longestWhole {
		return attr
	}
	return slog.String(attr.Key, Of(text))
}
