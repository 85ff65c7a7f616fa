package stats

import (
	"flag"
	"fmt"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

var update = flag.Bool("update", false, "write the golden files anew")

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantGolden(t *testing.T, path, got string) {
	t.Helper()
	if *update {
		must(t, os.WriteFile(path, []byte(got), 0o600))
	}
	want, err := os.ReadFile(path)
	must(t, err)
	if got != string(want) {
		t.Errorf("%s differs, and users depend on it. If that is meant, run with -update. Got:\n%s", path, got)
	}
}

// wholeRecord has all that belongs to the loop, the cluster and CPU.
func wholeRecord(containers int) *Record {
	r := sampleRecord(containers)
	r.Namespaces = []NamespaceUse{{"batch-processing", 12.5, 3.25, 1.5, 1 << 33, 1, 2}}
	r.Cluster.Capacity = &Capacity{4000, 3900, 1000, 2500, 16 << 30, 15 << 30, 9 << 30, 5 << 30, true}
	r.Cluster.CPUOffer, r.Cluster.LastEvictions = &Offer[units.Millicores]{
		Requested: 1500,
		Reserved:  200,
		Withdrawn: true,
	}, []Eviction{
		{"batch-processing", "old", r.Time, "it starved"},
	}
	r.Sources.Apps = []App{{"front", "shop", "front-5d8f-x2x7b", 20 * time.Millisecond, true, 12_497_600, 0.37512}}
	r.Influx, r.Pods[0].Shortage = &InfluxState{
		URL:     "http://influx.invalid",
		Bucket:  "gleaner",
		Written: true,
	}, &Shortage{
		10,
		1000,
		NodeBusy,
	}
	return r
}

func sampleRecord(containers int) *Record {
	r := &Record{
		Time:     time.UnixMilli(1_700_000_000_123),
		Node:     "node-1",
		Cycle:    42,
		Mode:     "enforce",
		Took:     2 * time.Millisecond,
		HPPods:   7,
		BEPods:   2,
		Sources:  Sources{OK: 1, Failing: 2},
		Cluster:  Cluster{Open: true, BatchCPU: 1200, Writes: 3},
		Config:   Config{Reloads: 1, Valid: true},
		Counters: Counters{Writes{1, 6, 5}, CPUCounters{2, 3, 4, 7, 8, ActionCounts{Grow: 3, Disable: 1}}, 9},
		CPU: CPU{
			Load:          &Load{Total: 75, HP: 40, BE: 25, System: 10, Stolen: 2.5, BEUse: 1000},
			JustReclaimed: 1.5,
			Target:        95,
			Action:        "grow_be",
			Reason:        "there is room for more",
			Size:          4000,
			Pool:          4000,
			Budget:        1500,
			BEQuota:       150000,
			Platform:      Platform{IdleClass: true, RuntimeUp: true},
			PodCounts:     PodCounts{Held: 1, Starved: 1, NotEnforced: 1},
			Feedback: Feedback{
				Source:  "slo",
				Band:    "grow",
				App:     "shop/front",
				QoSApp:  "shop/front",
				Slack:   0.37512,
				Latency: 12_497_600,
			},
			Pods: []Pod{{Name: "job", Held: true, Starved: true}, {Name: "vm", NotEnforced: "sandboxed"}},
		},
	}
	for i := range containers {
		r.Usage = append(r.Usage, Usage{
			Namespace: "batch-processing",
			Pod:       fmt.Sprintf("nightly-report-7d9c5b6f48-%05d", i),
			Container: "worker",
			ID:        strings.Repeat("ab", 32),
			Class:     "BE",
			QoS:       "Burstable",
			CPU:       12.3456,
			Throttled: 50,
			Quota:     50000,
			Period:    100000,
			Started:   r.Time.Add(-24 * time.Hour),
		})
	}
	return r
}

// lines encodes the record as an agent's first.
func (r *Record) lines() []string { return r.points(new(nameAges)) }

func TestWhatWasNotMeasuredIsLeftOut(t *testing.T) {
	r := sampleRecord(0)
	for _, load := range []*Load{nil, {Total: units.Percent(math.NaN()), HP: units.Percent(math.Inf(1))}} {
		r.Load = load
		if line := r.lines()[0]; strings.Contains(line, "cpu_usage") || strings.Contains(line, "hp_cpu_percent") ||
			!strings.Contains(line, "cycle=42i") {
			t.Errorf("with load %v: %s", load, line)
		}
	}
	for feedback, want := range map[Feedback]string{
		{}:                                "",
		{Source: Pressure, Band: Growing}: "rung slack",
		{Source: SLO, Band: Growing, QoSApp: "promql"}: "latency rung slack",
	} {
		r.Feedback = feedback
		if got := strings.Join(
			regexp.MustCompile(`\b(latency|rung|slack)\b`).FindAllString(r.lines()[0], -1),
			" ",
		); got != want {
			t.Errorf("with %+v it wrote %q, want %q", feedback, got, want)
		}
	}
}

// The grammar of line protocol, without what InfluxDB's versions read differently.
const (
	nameSyntax  = `(?:[^\\ ,=\n]|\\[ ,=])+`
	valueSyntax = `(?:"(?:[^"\\\n]|\\["\\])*"|-?\d+i|-?\d+(?:\.\d+)?(?:e[+-]\d+)?)`
	fieldSyntax = nameSyntax + `=` + valueSyntax
)

var (
	lineSyntax = regexp.MustCompile(
		`^[a-z_]+((?:,` + nameSyntax + `=` + nameSyntax + `)*) (` + fieldSyntax + `(?:,` + fieldSyntax + `)*) \d+$`,
	)
	oneTag      = regexp.MustCompile(`,(` + nameSyntax + `)=(` + nameSyntax + `)`)
	oneField    = regexp.MustCompile(`(` + nameSyntax + `)=(` + valueSyntax + `)`)
	escapedRune = regexp.MustCompile(`\\(.)`)
)

func parseLine(t *testing.T, line string) (tags, fields map[string]string) {
	t.Helper()
	parts := lineSyntax.FindStringSubmatch(line)
	if parts == nil {
		t.Fatalf("not line protocol: %s", line)
	}
	pairs := func(one *regexp.Regexp, text string) map[string]string {
		found := map[string]string{}
		for _, pair := range one.FindAllStringSubmatch(text, -1) {
			found[pair[1]] = escapedRune.ReplaceAllString(pair[2], "$1")
		}
		return found
	}
	return pairs(oneTag, parts[1]), pairs(oneField, parts[2])
}

// FuzzLines checks that text stays text: it ends no line, and adds no tag or field.
func FuzzLines(f *testing.F) {
	for _, text := range []string{
		"plain", "", `ends\`, `a b,c=d "e" \"`, "x\ncpu_quota cycle=1i", "42i", "true", "ünï\xff",
	} {
		f.Add(text, 12.5)
	}
	f.Add("large", math.MaxFloat64)
	f.Fuzz(func(t *testing.T, text string, percent float64) {
		r := sampleRecord(1)
		r.Node, r.Reason, r.Usage[0].Pod, r.Usage[0].CPU = text, text, text, units.Percent(percent)
		lines := r.lines()
		if _, fields := parseLine(t, lines[0]); fields["reason"] != `"`+printable(text)+`"` || len(fields) != 25 {
			t.Errorf("fields: %q", fields)
		}
		tags, fields := parseLine(t, lines[1])
		if tags["pod"] != strings.ReplaceAll(printable(text), `\`, "/") || len(tags) > 6 ||
			fields["pod_name"] != `"`+printable(text)+`"` {
			t.Errorf("tags: %q; fields: %q", tags, fields)
		}
		if got, err := strconv.ParseFloat(
			fields["cpu_percent"],
			64,
		); math.Abs(percent) <= 100 &&
			(err != nil || math.Abs(got-percent) > 0.0051) {
			t.Errorf("%v was written as %q", percent, fields["cpu_percent"])
		}
		if _, fields := parseLine(t, settingsLine(text, r.Time, map[string]string{"key" + text: text})); len(fields) != 1 {
			t.Errorf("settings: %q", fields)
		}
	})
}
