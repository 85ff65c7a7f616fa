package release

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/config"
)

// valuesByKey holds values to try.
type valuesByKey map[string][]string

// oneKey writes a config with one key, and with what that key cannot do without.
func oneKey(key, value string) string {
	with := map[string]string{
		"promql.target": "promql.url: http://prometheus\npromql.query: up",
		"promql.url":    "promql.target: 1s\npromql.query: up",
	}
	return key + ": " + value + "\n" + with[key]
}

// refusedByTheSchema renders the chart once with many keys, and returns Helm's complaints. They name each bad key.
func refusedByTheSchema(t *testing.T, values map[string]string) string {
	bySection := map[string]string{}
	for key, value := range values {
		section, name, _ := strings.Cut(key, ".")
		bySection[section] += "    " + name + ": " + value + "\n"
	}
	text := "config:\n"
	for section, keys := range bySection {
		text += "  " + section + ":\n" + keys
	}
	_, err := template(t, text)
	return fmt.Sprint(err)
}

// judgedAlike checks that the schema refuses just those values that the agent refuses by themselves.
func (all valuesByKey) judgedAlike(t *testing.T) {
	for round := 0; ; round++ {
		values := map[string]string{}
		for key, tried := range all {
			if round < len(tried) {
				values[key] = tried[round]
			}
		}
		if len(values) == 0 {
			return
		}
		complaints := refusedByTheSchema(t, values)
		for key, value := range values {
			_, agent := config.Parse([]byte(oneKey(key, value)))
			agentRefuses := agent != nil && !strings.Contains(agent.Error(), ", above ")
			path := regexp.MustCompile("/config/" + strings.ReplaceAll(key, ".", "/") + `\b`)
			if path.MatchString(complaints) != agentRefuses {
				t.Errorf("%s: %s: the agent says %v, and Helm %s", key, value, agent, complaints)
			}
		}
	}
}

// The ranges come from the declarations, so a new key or a new bound is tried too.
func TestBothEndsOfEachRangeAreTheAgents(t *testing.T) {
	t.Parallel()
	numbers := regexp.MustCompile(`^(-?[\d.]+) to (?:just under )?([\d.]+)$`)
	all := valuesByKey{}
	for _, key := range new(config.Default()).Keys() {
		if span := key.Durations; span != nil {
			least, most := span.Least.Milliseconds(), span.Most.Milliseconds()
			for _, milliseconds := range []int64{least - 1, max(least, 1), most, most + 1} {
				all[key.Name] = append(all[key.Name], fmt.Sprint(milliseconds, "ms"))
			}
		}
		if match := numbers.FindStringSubmatch(key.Range); match != nil {
			least, _ := strconv.ParseFloat(match[1], 64)
			most, _ := strconv.ParseFloat(match[2], 64)
			all[key.Name] = strings.Fields(fmt.Sprint(least-0.001, least, most-0.001, most+0.001))
		}
	}
	if len(all) < 18 {
		t.Fatalf("only these keys have a range: %v", slices.Sorted(maps.Keys(all)))
	}
	all.judgedAlike(t)
}

func TestThePatternOfARangeMatchesJustTheWholeNumbersOutsideIt(t *testing.T) {
	for _, key := range new(config.Default()).Keys() {
		if key.Durations == nil {
			continue
		}
		pattern := regexp.MustCompile(outOfRange(*key.Durations))
		for number := range 4000 {
			for _, unit := range []string{"ms", "s", "m", "h"} {
				text := strconv.Itoa(number) + unit
				d, _ := time.ParseDuration(text)
				outside := d < key.Durations.Least || d > key.Durations.Most
				if pattern.MatchString(text) != outside {
					t.Fatalf("%s takes %s, and %s misjudges %s", key.Name, key.Range, pattern, text)
				}
			}
		}
	}
}

func TestValuesAreJudgedAsTheAgentDoes(t *testing.T) {
	t.Parallel()
	const patterns = "['ci-*', '*-dev', 'team-*-batch', shop]"
	valuesByKey{
		"cpu.interval":          {"10m", "0.1s", ".5s", "1 s", "59s1000ms", "100000µs", "1..5s", "5", "null"},
		"cpu.targetUtilization": {"0%", "0.01%", "100%", "100.01%", "1e2%", "' +097  % '", "' auto '", "0.9", "92.5 %"},
		"cpu.growBelow":         {"'60'", "Auto"},
		"cpu.minQuota":          {"2", "2.001", "100", "95%", "7600m", "'1e-1'", "' 50m '", "0%", "100M", "0m", "null"},
		"cpu.maxQuota":          {"5%", "150%", "1m", "9999", "9999.001", "9999000m", "'0e1'", "-1", "1.5"},
		"cpu.idlePriority":      {"false", "maybe", "null"},
		"feedback.maxPressure":  {"0%", "100%", "101%", "' Off'", "off"},
		"feedback.growAbove":    {"1"},
		"feedback.hysteresis":   {"0.5"},
		"feedback.growthRatio":  {"10"},
		"memory.headroom": {
			"auto", "0%", "0.1%", "50%", "50.0%", "50.1%", "16Mi", "15.999Mi", "16384Ki", "17 MB", "0.02GiB", "1024Ti",
		},
		"disk.maxReadIOPS": {"9", "10", "auto", `"3000"`, "1.5", "3000000", "100000000", "100000001"},
		"disk.device":      {`"8:0"`, `""`, "/dev/nvme0n1", "dm-0", "/dev/mapper/data"},
		"promql.url":       {"'prometheus:9090'", "'http://me:secret@prometheus'", "' http://prometheus/? '"},

		"bestEffort.selectors":         {"['tier: batch']", "['!a.io/b, c notin (d,e_f), g>1']", "null"},
		"bestEffort.excludeSelectors":  {"['']"},
		"bestEffort.priorityClasses":   {"[Low]", "['low ']"},
		"bestEffort.namespaces":        {patterns, "['*']", "['**']", "['CI-*']"},
		"bestEffort.excludeNamespaces": {patterns, "['*']"},
		"slo.namespaces":               {patterns, "['*', '**']", "['ci-?']", "[' shop']"},
		"eviction.namespaces":          {"['ci-*']", "[ci]"},
	}.judgedAlike(t)
}

func TestWholeConfigsAreJudgedAsTheAgentDoes(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"promql: {url: 'http://prometheus'}", "promql: {query: up, target: 1s}",
		"promql: {url: 'http://prometheus', query: up, target: 0s}",
		"promql: {url: '', query: ' ', target: 0s}", "promql: {url: 'http://prometheus', query: up, target: 1s}",
		"{memory: {protect: false}, cluster: {batchMemory: true}}",
		"{memory: {protect: null}, cluster: {batchMemory: true}, eviction: {namespaces: null}, promql: {url: null}}",
		"{cpu: null, memory: null, cluster: null, eviction: null, promql: null}",
	} {
		_, agent := config.Parse([]byte(text))
		rendered, helm := template(t, "events: false\nconfig:\n  "+text)
		if (agent == nil) != (helm == nil) {
			t.Errorf("%s: the agent says %v, and Helm %v", text, agent, helm)
		} else if helm == nil && configOf(t, rendered).Cluster.Events {
			t.Errorf("%s: the config has Events on, without the permission", text)
		}
	}
}
