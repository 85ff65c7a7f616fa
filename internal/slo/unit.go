package slo

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"gleaner.dev/gleaner/pkg/podtracker"
)

// mostSeconds is where the buckets of a histogram without a unit stop looking like seconds. Those in
// milliseconds go on to hundreds or thousands.
const mostSeconds = 100

var unitNames = map[string]time.Duration{
	"s": time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
	"ms": time.Millisecond, "msec": time.Millisecond, "millis": time.Millisecond, "millisecond": time.Millisecond, "milliseconds": time.Millisecond,
	"us": time.Microsecond, "usec": time.Microsecond, "micros": time.Microsecond, "microsecond": time.Microsecond, "microseconds": time.Microsecond,
	"µs": time.Microsecond, "μs": time.Microsecond, // The micro sign, and the Greek letter.
	"ns": time.Nanosecond, "nsec": time.Nanosecond, "nanos": time.Nanosecond, "nanosecond": time.Nanosecond, "nanoseconds": time.Nanosecond,
}

func parseUnit(text string) (time.Duration, error) {
	if unit, known := unitNames[strings.ToLower(text)]; known {
		return unit, nil
	}
	return 0, errors.New("write s, ms, us or ns")
}

// unit is what by custom ends a histogram's name, or 0 if the name does not say.
func (s selector) unit() time.Duration {
	return unitNames[strings.ToLower(s.name[strings.LastIndex(s.name, "_")+1:])]
}

// toSeconds converts the bounds in place. Without a unit they are seconds, if they suit the target as such.
func (h histogram) toSeconds(unit, target time.Duration) error {
	if unit == 0 {
		first, last := h.bounds[0], h.bounds[len(h.bounds)-2]
		if first == 0 && last > 0 {
			first = h.bounds[1]
		}
		if first > target.Seconds() || last >= mostSeconds {
			return fmt.Errorf("the histogram's name has no unit, and for a target of %v its buckets, from %.7g to %.7g, may not be seconds: set %sunit to s, ms, us or ns",
				target, first, last, podtracker.SLOPrefix)
		}
		return nil
	}
	for i := range h.bounds {
		h.bounds[i] /= float64(time.Second / unit)
	}
	return nil
}
