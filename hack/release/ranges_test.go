package release

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/config"
)

// judgedAlike checks that Helm refuses just those configs that the agent does.
func judgedAlike(t *testing.T, configs ...string) {
	for i, text := range configs {
		// The name goes into the path of the values, where Helm takes no comma and no percent sign.
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			t.Parallel()
			_, agent := config.Parse([]byte(text))
			rendered, helm := template(t, "config:\n  "+text)
			switch {
			case (agent == nil) != (helm == nil):
				t.Errorf("%s: the agent says %v, and Helm %v", text, agent, helm)
			case helm == nil:
				configOf(t, rendered)
			case !strings.Contains(helm.Error(), "/config/") && !strings.Contains(helm.Error(), "): config."):
				t.Errorf("%s: Helm names no key: %v", text, helm)
			}
		})
	}
}

// setting writes a config with one key, and with what that key cannot do without.
func setting(key, value string) string {
	section, name, _ := strings.Cut(key, ".")
	with := map[string]string{"promql.target": ", url: 'http://prometheus', query: up"}[key]
	return fmt.Sprintf("%s: {%s: %s%s}", section, name, value, with)
}

// The ranges come from the agent's own errors, so a new key or a new bound is tried too.
func TestBothEndsOfEachRangeAreTheAgents(t *testing.T) {
	bounds := regexp.MustCompile(`out of range: use (\S+) to (\S+)$`)
	defaults := config.Default()
	var configs []string
	var durations, numbers int
	for key := range defaults.Flat() {
		for _, huge := range []string{"99999h", "99999"} {
			_, err := config.Parse([]byte(setting(key, huge)))
			match := bounds.FindStringSubmatch(fmt.Sprint(err))
			if match == nil {
				continue
			}
			for i, outwards := range []int{-1, 1} {
				bound := match[1+i]
				configs = append(configs, setting(key, bound))
				if number, err := strconv.ParseFloat(bound, 64); err == nil {
					numbers++
					configs = append(configs, setting(key, fmt.Sprint(number+float64(outwards)/1000)))
					continue
				}
				d, err := time.ParseDuration(bound)
				must(t, err)
				durations++
				configs = append(configs, setting(key, (d+time.Duration(outwards)).String()))
			}
		}
	}
	if durations < 22 || numbers < 14 {
		t.Fatalf("found only %d bounds of durations and %d of numbers in the agent's errors", durations, numbers)
	}
	judgedAlike(t, configs...)
}

func TestAmountsAreJudgedAsTheAgentDoes(t *testing.T) {
	var configs []string
	for key, values := range map[string][]string{
		"cpu.interval":          {"10m", "0.1s", ".5s", "1 s", "59s1000ms", "59s1001ms", "100000µs", "1..5s"},
		"cpu.targetUtilization": {"0%", "0.01%", "100%", "100.01%", "1e2%", "1e3%", "0e1%", "' +097  % '", "' auto '"},
		"feedback.maxPressure":  {"0%", "100%", "2e2%", "' Off'"},
		"cpu.minQuota":          {"2", "2.001", "'3'", "100", "95%", "95.001%", "7600m", "7601m", "'1e-1'", "' 50m '", "1e-7"},
		"cpu.maxQuota":          {"5%", "4.999%", "1m", "9999", "9999.001", "'10000'", "9999000m", "9999001m", "'1e4'", "'0e1'"},
		"memory.headroom": {
			"auto", "0%", "0.1%", "50%", "50.0%", "50.1%", "16Mi", "15.999Mi", "16384Ki", "16383Ki", "16M", "17 MB", "0.02GiB", "0.016G",
			"1024Ti", "1024.001Ti", "1125T", "1126T",
		},
	} {
		for _, value := range values {
			configs = append(configs, setting(key, value))
		}
	}
	judgedAlike(t, configs...)
}

func TestKeysAreComparedAsTheAgentDoes(t *testing.T) {
	judgedAlike(t,
		"cpu: {minQuota: 500m, maxQuota: 0.5}", "cpu: {minQuota: 501m, maxQuota: 0.5}", "cpu: {minQuota: 101, maxQuota: 101}",
		"cpu: {minQuota: 10%, maxQuota: 100m}", "cpu: {minQuota: 10%, maxQuota: 99m}", "cpu: {minQuota: 5.0%, maxQuota: 10m}",
		"cpu: {minQuota: 800m, maxQuota: 10%}", "cpu: {minQuota: 801m, maxQuota: 10%}",
		"cpu: {minQuota: null, maxQuota: 5%}", "cpu: {minQuota: null, maxQuota: 4.9%}",
		"cpu: {minQuota: 95%, maxQuota: null}", "cpu: {minQuota: 95.1%, maxQuota: null}", "cpu: null",

		"feedback: {growAbove: 0.999}", "feedback: {growAbove: 0.2}", "feedback: {growAbove: 0.199}",
		"feedback: {shrinkBelow: 0.3}", "feedback: {shrinkBelow: 0.301}", "feedback: {shrinkBelow: -0.1}", "feedback: {shrinkBelow: -0.101}",
		"feedback: {resetBelow: -0.5}", "feedback: {resetBelow: -0.501}", "feedback: {disableBelow: -0.1}", "feedback: {disableBelow: 0}",
		"feedback: {disableBelow: 0, resetBelow: 0, shrinkBelow: 0, growAbove: 0}",
		"feedback: {disableBelow: -10, resetBelow: -10, shrinkBelow: -10, growAbove: -10}",

		"promql: {url: 'http://prometheus'}", "promql: {query: up, target: 1s}", "promql: {url: 'http://prometheus', target: 1s}",
		"promql: {url: '', query: ' ', target: 0s}", "promql: {url: ' http://prometheus/? ', query: up, target: 1s}",
		"{slo: {namespaces: [' shop']}, bestEffort: {priorityClasses: ['low ']}}",
	)
}

func TestNamespacePatternsAreTakenWhereTheyAreSafe(t *testing.T) {
	const patterns = "['ci-*', '*-dev', 'team-*-batch', shop]"
	for key, takes := range map[string]map[string]bool{
		"bestEffort.namespaces":        {patterns: true, "['*']": false, "['**']": false, "['CI-*']": false},
		"bestEffort.excludeNamespaces": {patterns: true, "['*']": false},
		"slo.namespaces":               {patterns: true, "['*', '**']": true, "['ci-?']": false},
		"eviction.namespaces":          {"['ci-*']": false, "[ci]": true},
	} {
		for value, want := range takes {
			if _, err := template(t, "config:\n  "+setting(key, value)); (err == nil) != want {
				t.Errorf("%s: %s: got %v", key, value, err)
			}
		}
	}
}

func TestTheDisksKeysAreJudgedAlike(t *testing.T) {
	var configs []string
	for _, value := range []string{"9", "10", "auto", `"3000"`, "1.5", "3000000", "100000000", "100000001"} {
		configs = append(configs, setting("disk.maxReadIOPS", value))
	}
	for _, value := range []string{`"8:0"`, `""`, "/dev/nvme0n1", "dm-0", "/dev/mapper/data"} {
		configs = append(configs, setting("disk.device", value))
	}
	judgedAlike(t, configs...)
}
