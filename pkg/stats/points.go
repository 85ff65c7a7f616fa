package stats

import (
	"math"
	"strings"
	"time"
	"unicode"

	"github.com/influxdata/influxdb-client-go/v2/api/write"

	"gleaner.dev/gleaner/pkg/units"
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

func (p point) text(key, value string) point {
	p.AddField(name(key), printable(value))
	return p
}

func (p point) integer(key string, value int64) point {
	p.AddField(key, value)
	return p
}

func (p point) percent(key string, value units.Percent) point {
	return p.number(key, float64(value), 100)
}

// number rounds to that many parts of one.
func (p point) number(key string, value, parts float64) point {
	if v := math.Round(value*parts) / parts; !math.IsNaN(v) && !math.IsInf(v, 0) {
		p.AddField(key, v)
	}
	return p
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
func (r *Record) points(names *nameAges) []string {
	return append([]string{r.tickLine()}, r.containerLines(names)...)
}

// tickLine encodes the record's cpu_quota point. What was not measured is left out.
func (r *Record) tickLine() string {
	pods := r.conditions()
	tick := newPoint("cpu_quota", r.Node, r.Time).
		integer("cycle", r.Cycle).
		integer("hp_pods", int64(r.HPPods)).
		integer("be_pods", int64(r.BEPods)).
		integer("starved_pods", int64(pods.starved)).
		integer("not_enforced_pods", int64(pods.notEnforced)).
		integer("failing_sources", int64(r.Sources.Failing)).
		number("tick_ms", r.Took.Seconds()*1e3, 100).
		integer("be_quota", int64(r.BEQuota)).
		integer("budget_millicores", int64(r.Budget)).
		percent("target_percent", r.Target).
		text("mode", r.Mode).
		text("action", string(r.Action)).
		text("reason", r.Reason).
		text("qos_app", r.Feedback.qosApp())
	if r.Feedback.Rung != "" {
		tick.number("slack", float64(r.Feedback.Slack), 1e3).text("rung", string(r.Feedback.Rung))
		if r.Feedback.Source == SLO {
			tick.number("latency", r.Feedback.Latency.Seconds()*1e3, 1e3)
		}
	}
	if r.Load != nil {
		tick.percent("cpu_usage", r.Load.Total).
			percent("hp_cpu_percent", r.Load.HP).
			percent("be_cpu_percent", r.Load.BE).
			integer("be_millicores", int64(r.Load.BE.Of(r.Size))).
			number("reclaimed_cpu_seconds", r.reclaimed().Seconds(), 1e4).
			percent("system_cpu_percent", r.Load.System).
			percent("steal_percent", r.Load.Stolen)
	}
	return tick.line()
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
		p := newPoint("container_cpu", r.Node, r.Time).
			tag("wclass", string(u.Class)).
			tag("qosclass", string(u.QoS)).
			percent("cpu_percent", u.CPU).
			percent("throttled_percent", u.Throttled).
			integer("starved", int64(truth(u.Starved))).
			integer("quota", int64(u.Bandwidth.Quota)).
			integer("period", int64(u.Bandwidth.Period)).
			text("container_id", u.ID)
		sharesSeries := false
		for _, n := range []taggedName{{"namespace", u.Namespace, u.Namespace}, {"pod", u.Namespace, u.Pod}, {"container", u.Namespace, u.Container}} {
			p.text(n.tag+"_name", n.value)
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
		p.text(key, value)
	}
	return p.line()
}
