package cpu

import "time"

// counter turns readings of a counter into increases.
type counter struct {
	last  int64
	valid bool
}

// add returns the increase since the last reading, and whether that is known.
func (n *counter) add(value int64, err error) (int64, bool) {
	before := *n
	*n = counter{last: value, valid: err == nil}
	if !n.valid || !before.valid || value < before.last {
		return 0, false
	}
	return value - before.last, true
}

// advance is add for a counter of time.
func (n *counter) advance(value time.Duration, err error) (time.Duration, bool) {
	increase, ok := n.add(int64(value), err)
	return time.Duration(increase), ok
}
