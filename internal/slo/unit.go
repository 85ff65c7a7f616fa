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

// unitNamed returns the unit of time with a name, or 0 if there is none.
func unitNamed(name string) time.Duration {
	switch strings.ToLower(name) {
	case "s", "sec", "secs", "second", "seconds":
		return time.Second
	case "ms", "msec", "millis", "millisecond", "milliseconds":
		return time.Millisecond
	case "us", "usec", "micros", "microsecond", "microseconds":
		return time.Microsecond
	case "µs", "μs": // These are the micro sign, and the Greek letter.
		return time.Microsecond
	case "ns", "nsec", "nanos", "nanosecond", "nanoseconds":
		return time.Nanosecond
	}
	return 0
}

func parseUnit(text string) (time.Duration, error) {
	unit := unitNamed(text)
	if unit == 0 {
		return 0, errors.New("write s, ms, us or ns")
	}
	return unit, nil
}

// unit returns the unit that by custom ends a histogram's name, or 0 if the name does not say.
func (s selector) unit() time.Duration {
	lastWord := s.name[strings.LastIndex(s.name, "_")+1:]
	return unitNamed(lastWord)
}

// toSeconds converts the bounds in place. Without a unit they are seconds already, if they suit the target as such.
func (h histogram) toSeconds(unit, target time.Duration) error {
	if unit == 0 {
		return h.checkLooksLikeSeconds(target)
	}
	perSecond := float64(time.Second / unit)
	for i := range h.bounds {
		h.bounds[i] /= perSecond
	}
	return nil
}

func (h histogram) checkLooksLikeSeconds(target time.Duration) error {
	finite := h.bounds[:len(h.bounds)-1]
	if finite[0] == 0 && len(finite) > 1 { // A bound of 0 is the same in every unit.
		finite = finite[1:]
	}
	first, last := finite[0], finite[len(finite)-1]
	if first <= target.Seconds() && last < mostSeconds {
		return nil
	}
	return fmt.Errorf("the histogram's name has no unit, and for a target of %v its buckets, from %.7g to %.7g, "+
		"may not be seconds: set %sunit to s, ms, us or ns", target, first, last, podtracker.SLOPrefix)
}
