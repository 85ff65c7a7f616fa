package stats

import (
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/influxdata/influxdb-client-go/v2/api/write"
)

// point builds one line. Its methods take care of what the client gets wrong: it writes named types
// as strings, passes NaN on, and does not escape a backslash in a tag.
type point struct{ *write.Point }

func newPoint(measurement, node string, at time.Time) point {
	return point{write.NewPointWithMeasurement(measurement).SetTime(at)}.tag("hostname", node)
}

func (p point) tag(key, value string) point {
	if value != "" {
		p.AddTag(key, name(value))
	}
	return p
}

// add writes a figure's value in its unit.
func (p point) add(f *figure, value reflect.Value) {
	switch {
	case value.Kind() == reflect.String:
		p.AddField(f.field, printable(value.String()))
	case f.unit.perField == 0:
		p.AddField(f.field, int64(number(value)))
	default:
		if v := math.Round(number(value)/f.unit.perField*f.unit.parts) / f.unit.parts; !math.IsNaN(v) && !math.IsInf(v, 0) {
			p.AddField(f.field, v)
		}
	}
}

// points returns a point for each measurement. What was not measured is left out.
func (all figures[T]) points(of *T, node string, at time.Time) (points []point) {
	owner := reflect.ValueOf(of).Elem()
	for i := range all {
		f := &all[i]
		if value, measured := f.in(owner); measured && f.field != "" {
			n := slices.IndexFunc(points, func(p point) bool { return p.Name() == f.measurement })
			if n < 0 {
				n, points = len(points), append(points, newPoint(f.measurement, node, at))
			}
			points[n].add(f, value)
		}
	}
	return points
}

func (p point) line() string {
	line := strings.TrimSuffix(write.PointToLineProtocol(p.SortTags().SortFields(), time.Millisecond), "\n")
	if len(p.TagList()) == 0 { // The client writes the comma before the tags even if there are none.
		line = strings.Replace(line, ",", "", 1)
	}
	// The client's buffer has 1 KiB at the least. Kept in the queue, it would be three times what is counted.
	return strings.Clone(line)
}

// name makes text fit for a tag or a key, where a backslash cannot be escaped.
func name(text string) string { return strings.ReplaceAll(printable(text), `\`, "/") }

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// points encodes a record as line protocol. names is carried from one record to the next.
func (r *Record) points(names *nameAges) (lines []string) {
	for _, p := range recordFigures.points(r, r.Node, r.Time) {
		lines = append(lines, p.line())
	}
	return append(lines, r.containerLines(names)...)
}

// containerLines encodes the record's container_cpu points. Every name is a field, and a lasting one a tag too.
func (r *Record) containerLines(names *nameAges) []string {
	if len(r.Usage) == 0 {
		return nil
	}
	names.forgetUnused(r.Time)
	lines := make([]string, 0, len(r.Usage))
	var offset time.Duration
	for _, u := range r.Usage {
		p := usageFigures.points(&u, r.Node, r.Time)[0].tag("wclass", string(u.Class)).tag("qosclass", string(u.QoS))
		sharesSeries := false
		for _, n := range []taggedName{{"namespace", u.Namespace, u.Namespace}, {"pod", u.Namespace, u.Pod}, {"container", u.Namespace, u.Container}} {
			if names.lasting(n, u.Started, r.Time) {
				p.tag(n.tag, n.value)
			} else {
				sharesSeries = true
			}
		}
		if sharesSeries { // A series keeps one point for each timestamp.
			p.SetTime(r.Time.Add(offset))
			offset += time.Millisecond
		}
		lines = append(lines, p.line())
	}
	return lines
}

func settingsLine(node string, at time.Time, settings map[string]string) string {
	p := newPoint("settings", node, at)
	for key, value := range settings {
		p.AddField(name(key), printable(value))
	}
	return p.line()
}

// tagAge is how long a name must be in use on a node before it is written as a tag. InfluxDB 1.8
// takes 100,000 values of a tag and a million series, while a CI system can make up a new pod,
// container and namespace name for each job. Few jobs last this long.
const tagAge = 2 * time.Hour

// nameAges knows for how long the names of namespaces, pods and containers have been in use. A name
// that pod after pod uses grows old too.
type nameAges struct {
	mu   sync.Mutex
	used map[taggedName]period
}

type taggedName struct{ tag, namespace, value string }

type period struct{ first, last time.Time }

// lasting notes that a container which runs since started has this name, and reports whether the
// name is old enough for a tag. started is zero if it is unknown.
func (n *nameAges) lasting(name taggedName, started, now time.Time) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.used == nil {
		n.used = map[taggedName]period{}
	}
	first := now
	for _, earlier := range []time.Time{started, n.used[name].first} {
		if !earlier.IsZero() && earlier.Before(first) {
			first = earlier
		}
	}
	n.used[name] = period{first, now}
	return now.Sub(first) >= tagAge
}

// forgetUnused drops the names that nothing has used for tagAge.
func (n *nameAges) forgetUnused(now time.Time) {
	n.mu.Lock()
	defer n.mu.Unlock()
	maps.DeleteFunc(n.used, func(_ taggedName, p period) bool { return now.Sub(p.last) > tagAge })
}
