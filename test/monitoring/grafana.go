package monitoring

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// View is what a person has picked at the top of a dashboard.
type View struct {
	From, To time.Time
	Node     string
}

// Last is a view of a time range that ends now.
func Last(d time.Duration, node string) View {
	now := time.Now()
	return View{now.Add(-d), now, node}
}

const (
	// columnPixels is the width of one of a dashboard's 24 columns, on a screen of 1920.
	columnPixels = 80
	// scrapeInterval is what a Prometheus data source assumes by default.
	scrapeInterval = 15 * time.Second
)

// Interval is $__interval: a round duration near that of one pixel, and at least the panel's minimum.
func (q Query) Interval(v View) time.Duration {
	const s, m, h = time.Second, time.Minute, time.Hour
	pixel := v.To.Sub(v.From) / time.Duration(max(q.columns, 1)*columnPixels)
	nearest := s
	for _, round := range []time.Duration{
		2 * s, 5 * s, 10 * s, 15 * s, 20 * s, 30 * s, m, 2 * m, 5 * m, 10 * m, 15 * m, 20 * m, 30 * m, h, 2 * h, 3 * h,
		6 * h, 12 * h, 24 * h,
	} {
		if (round - pixel).Abs() < (nearest - pixel).Abs() {
			nearest = round
		}
	}
	if q.PromQL != "" && q.minInterval == 0 {
		return max(nearest, scrapeInterval)
	}
	return max(nearest, q.minInterval)
}

// Text is the query as Grafana sends it: the browser fills in some variables, and the server the others.
// An unknown variable stays, for the database to refuse.
func (q Query) Text(v View) string {
	seconds := func(d time.Duration) string { return fmt.Sprintf("%.0fs", d.Seconds()) }
	interval := q.Interval(v)
	inBrowser := map[string]string{
		"node": v.Node, "__from": strconv.FormatInt(v.From.UnixMilli(), 10), "__to": strconv.FormatInt(v.To.UnixMilli(), 10),
		// These pass through the browser, and can be escaped there.
		"__interval": "$__interval", "__interval_ms": "$__interval_ms",
	}
	onServer := []string{
		"$__interval_ms", strconv.FormatInt(interval.Milliseconds(), 10), "$__interval", seconds(interval),
	}
	if q.PromQL != "" {
		onServer = append(onServer, "$__range", seconds(v.To.Sub(v.From)), "$__rate_interval",
			seconds(max(interval+scrapeInterval, 4*scrapeInterval)))
	} else {
		onServer = append(onServer, "$timeFilter",
			fmt.Sprintf("time >= %dms and time <= %dms", v.From.UnixMilli(), v.To.UnixMilli()))
	}
	text := variable.ReplaceAllStringFunc(q.InfluxQL+q.PromQL, func(reference string) string {
		parts := variable.FindStringSubmatch(reference)
		name, format := parts[1]+parts[2], parts[3]
		value, known := inBrowser[name]
		switch {
		case !known || format != "" && format != "regex":
			return reference
		case format == "regex" || betweenSlashes(q.InfluxQL, name) && !startsAsNumber.MatchString(value):
			return strings.ReplaceAll(regexp.QuoteMeta(value), "/", `\/`)
		}
		return value
	})
	return strings.NewReplacer(onServer...).Replace(text)
}

var (
	// variable matches $name, ${name} and ${name:format}.
	variable       = regexp.MustCompile(`\$(?:(\w+)|\{(\w+)(?::(\w+))?\})`)
	startsAsNumber = regexp.MustCompile(`^\d`)
)

// betweenSlashes is how Grafana 11.3, and 12.2.1 and later, guess that InfluxQL uses a variable in a
// regular expression. Divisions fool them. They then escape the variable all over the query.
func betweenSlashes(influxQL, name string) bool {
	for line := range strings.Lines(influxQL) {
		first, last := strings.Index(line, "/"), strings.LastIndex(line, "/")
		if first < last && strings.Contains(line[first:last], "$"+name) {
			return true
		}
	}
	return false
}
