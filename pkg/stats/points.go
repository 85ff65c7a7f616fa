package stats

import (
	"math"
	"reflect"
	"slices"
	"strings"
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
		rounded := math.Round(number(value)/f.unit.perField*f.unit.parts) / f.unit.parts
		if !math.IsNaN(rounded) && !math.IsInf(rounded, 0) {
			p.AddField(f.field, rounded)
		}
	}
}

// pointsOf returns the points of the struct that a pointer points to.
func (r *Record) pointsOf(pointer any) []point {
	owner, declared := declaredBy(pointer)
	return declared.points(owner, r.Node, r.Time)
}

// points returns a point for each measurement, and for each item of a list. What was not measured is left out.
func (s *schema) points(owner reflect.Value, node string, at time.Time) (points []point) {
	for i := range s.figures {
		f := &s.figures[i]
		value, measured := f.in(owner)
		if !measured || f.field == "" {
			continue
		}
		n := slices.IndexFunc(points, func(p point) bool { return p.Name() == f.measurement })
		if n < 0 {
			n = len(points)
			points = append(points, newPoint(f.measurement, node, at))
		}
		points[n].add(f, value)
	}
	for _, l := range s.lists {
		for _, item := range owner.FieldByIndex(l.index).Seq2() {
			points = append(points, l.item.points(item, node, at)[0].tag(l.tag.name, l.tag.in(item)))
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
	points := r.pointsOf(r)
	for _, part := range r.Parts {
		if part.Figures != nil {
			points = append(points, r.pointsOf(part.Figures)...)
		}
	}
	for _, p := range points {
		lines = append(lines, p.line())
	}
	names.forgetUnused(r.Time)
	return slices.Concat(lines, r.containerLines(names), r.namespaceLines(names), r.appLines(names))
}

// batch is a tick's points of one measurement. Every name in them is a field, and some are tags too.
type batch struct {
	at    time.Time
	lines []string
}

// add tags a point with the names that mayTag allows. A series keeps one point for each timestamp, so a
// point that may share its series is given a millisecond of its own.
func (b *batch) add(p point, mayTag func(taggedName) bool, names ...taggedName) {
	sharesSeries := false
	for _, n := range names {
		if mayTag(n) {
			p.tag(n.tag, n.value)
		} else {
			sharesSeries = true
		}
	}
	if sharesSeries {
		p.SetTime(b.at)
		b.at = b.at.Add(time.Millisecond)
	}
	b.lines = append(b.lines, p.line())
}

func (r *Record) containerLines(names *nameAges) []string {
	b := batch{at: r.Time}
	for _, u := range r.Usage {
		p := r.pointsOf(&u)[0].tag("wclass", string(u.Class)).tag("qosclass", string(u.QoS))
		mayTag := func(n taggedName) bool { return names.lasting(n, u.Started, r.Time) }
		b.add(p, mayTag,
			taggedName{"namespace", u.Namespace, u.Namespace},
			taggedName{"pod", u.Namespace, u.Pod},
			taggedName{"container", u.Namespace, u.Container})
	}
	return b.lines
}

func (r *Record) namespaceLines(names *nameAges) []string {
	b := batch{at: r.Time}
	mayTag := func(n taggedName) bool { return names.groups(n, r.Time) }
	for _, u := range r.Namespaces {
		b.add(r.pointsOf(&u)[0], mayTag, taggedName{"namespace", u.Namespace, u.Namespace})
	}
	return b.lines
}

// appLines never tag the pod, which is another one after each rollout.
func (r *Record) appLines(names *nameAges) []string {
	b := batch{at: r.Time}
	mayTag := func(n taggedName) bool { return n.tag != "pod" && names.groups(n, r.Time) }
	for _, a := range r.Sources.Apps {
		b.add(r.pointsOf(&a)[0], mayTag,
			taggedName{"namespace", a.Namespace, a.Namespace},
			taggedName{"app", a.Namespace, a.Name},
			taggedName{tag: "pod"})
	}
	return b.lines
}

func settingsLine(node string, at time.Time, settings map[string]string) string {
	p := newPoint("settings", node, at)
	for key, value := range settings {
		p.AddField(name(key), printable(value))
	}
	return p.line()
}
