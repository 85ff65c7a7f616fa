package slo

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
)

const (
	// maxBuckets bounds the memory that one source can take.
	maxBuckets = 256
	// maxCount is the highest count that a float64 holds exactly.
	maxCount = 1 << 53
)

var (
	errMalformed = errors.New("a line of the histogram is not in Prometheus's text format")
	errNoSeries  = errors.New("no series matches")
)

// bucket is the sum, over some series, of the counts up to one bound.
type bucket struct {
	bound, count float64
	series       int
}

// parser sums the series that a selector chooses. It holds one line at a time. Prometheus's own parser holds the whole
// page, and so would let any pod fill the agent's memory.
type parser struct {
	selector
	buckets []bucket
	// matched says of each matcher whether it accepts the present line.
	matched []bool
}

// parse reads Prometheus's text format, or OpenMetrics, whose lines of interest look like this:
//
//	request_seconds_bucket{route="/buy",le="0.05"} 1027
//
// It returns errNoSeries if no series matches, as before a service's first request. The histogram's lines must fit the
// reader's buffer. Other lines may be of any length.
func (p *parser) parse(lines *bufio.Reader) (histogram, error) {
	p.buckets = p.buckets[:0]
	prefix := []byte(p.name + "_bucket{")
	exported := false
	for {
		line, err := lines.ReadSlice('\n')
		labels, isBucket := bytes.CutPrefix(line, prefix)
		if errors.Is(err, bufio.ErrBufferFull) {
			if isBucket {
				return histogram{}, fmt.Errorf("a line of the histogram is longer than %d KiB", lines.Size()/kib)
			}
			err = skipRestOfLine(lines)
		}
		isLast := err == io.EOF
		if err != nil && !isLast {
			return histogram{}, err
		}
		if isBucket {
			exported = true
			err = p.addLine(labels)
			if err != nil {
				return histogram{}, err
			}
		}
		if isLast {
			break
		}
	}
	if !exported {
		return histogram{}, fmt.Errorf("the pod exports no %.200s_bucket", p.name)
	}
	return p.histogram()
}

func skipRestOfLine(lines *bufio.Reader) error {
	for {
		_, err := lines.ReadSlice('\n')
		if !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

// addLine takes a line from after its opening brace, and counts it if the selector chooses it.
func (p *parser) addLine(line []byte) error {
	le, rest, err := p.labels(line)
	if err != nil {
		return err
	}
	if slices.Contains(p.matched, false) {
		return nil
	}
	value := bytes.TrimSpace(rest)
	if end := bytes.IndexAny(value, " \t"); end >= 0 { // A timestamp or an exemplar follows.
		value = value[:end]
	}
	bound, boundErr := strconv.ParseFloat(string(le), 64)
	count, countErr := strconv.ParseFloat(string(value), 64)
	switch {
	case boundErr != nil || countErr != nil:
		return errMalformed
	case !within(bound, 0, math.Inf(1)):
		return errors.New("a bucket's bound is negative, or not a number")
	case !within(count, 0, maxCount):
		return errors.New("a bucket's count is negative, huge, or not a number")
	}
	return p.addToBucket(bound, count)
}

func (p *parser) addToBucket(bound, count float64) error {
	byBound := func(b bucket, bound float64) int { return cmp.Compare(b.bound, bound) }
	i, found := slices.BinarySearchFunc(p.buckets, bound, byBound)
	if !found {
		if len(p.buckets) == maxBuckets {
			return fmt.Errorf("the histogram has more than %d buckets", maxBuckets)
		}
		p.buckets = slices.Insert(p.buckets, i, bucket{bound: bound})
	}
	p.buckets[i].count += count
	p.buckets[i].series++
	return nil
}

// labels runs the matchers, and returns the value of le and what follows the closing brace.
func (p *parser) labels(line []byte) (le, rest []byte, err error) {
	p.matched = p.matched[:0]
	for _, m := range p.matchers {
		p.matched = append(p.matched, m.matches(nil)) // A missing label is an empty one.
	}
	for {
		line = bytes.TrimLeft(line, ", \t")
		if rest, closed := bytes.CutPrefix(line, []byte("}")); closed {
			return le, rest, nil
		}
		name, quoted, _ := bytes.Cut(line, []byte("="))
		name = bytes.TrimSpace(name)
		value, afterValue, err := cutQuoted(bytes.TrimLeft(quoted, " \t"))
		if err != nil {
			return nil, nil, err
		}
		line = afterValue
		if string(name) == "le" {
			le = value
		}
		for i, m := range p.matchers {
			if m.label == string(name) {
				p.matched[i] = m.matches(value)
			}
		}
	}
}

// cutQuoted splits off a label's value, which it unescapes in place.
func cutQuoted(text []byte) (value, rest []byte, err error) {
	if len(text) == 0 || text[0] != '"' {
		return nil, nil, errMalformed
	}
	value = text[:0]
	for i := 1; i < len(text); i++ {
		c := text[i]
		if c == '"' {
			return value, text[i+1:], nil
		}
		if c == '\\' && i+1 < len(text) {
			i++
			c = text[i]
			if c == 'n' {
				c = '\n'
			}
		}
		value = append(value, c)
	}
	return nil, nil, errMalformed
}

// histogram returns the buckets, if they make up one.
func (p *parser) histogram() (histogram, error) {
	n := len(p.buckets)
	if n == 0 {
		return histogram{}, errNoSeries
	}
	if n < 2 || !math.IsInf(p.buckets[n-1].bound, 1) {
		return histogram{}, errors.New("the histogram needs a +Inf bucket, and at least one other")
	}
	h := histogram{bounds: make([]float64, n), counts: make([]float64, n)}
	for i, b := range p.buckets {
		if b.series != p.buckets[0].series {
			return histogram{}, errors.New(
				"the histogram's series differ in their buckets: choose among them with label matchers",
			)
		}
		h.bounds[i] = b.bound
		h.counts[i] = b.count
	}
	if !slices.IsSorted(h.counts) {
		return histogram{}, errors.New("the histogram's counts fall from one bucket to the next")
	}
	return h, nil
}
