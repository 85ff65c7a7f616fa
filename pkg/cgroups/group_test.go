package cgroups

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

func groupWith(t *testing.T, version Version, files map[string]string) *Group {
	root := t.TempDir()
	for name, content := range files {
		put(t, content, root, "group", name)
	}
	g := (&Tree{
		Version: version, Driver: Systemd, root: root, mounts: map[Controller]string{CPU: ".", CPUAcct: ".", CPUSet: "."},
	}).group("group")
	t.Cleanup(g.Close)
	return g
}

func wantFile(t *testing.T, g *Group, name, want string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(g.Dir(), name))
	if err != nil || strings.TrimSpace(string(text)) != want {
		t.Errorf("%s holds %q (%v), want %q", name, text, err, want)
	}
}

func TestWritesAreReadBack(t *testing.T) {
	for version, files := range map[Version]map[string]string{
		V1: {"cpu.cfs_quota_us": "-1", "cpu.cfs_period_us": "100000", "cpu.shares": "1024", "cpu.idle": "0"},
		V2: {"cpu.max": "max 100000", "cpu.weight": "100", "cpu.idle": "0"},
	} {
		g := groupWith(t, version, files)
		for i, want := range []units.Bandwidth{
			{Quota: 409600, Period: 200000}, {Quota: 1000, Period: 5000}, {Quota: units.NoQuota, Period: 100000},
		} {
			must(t, errors.Join(g.SetBandwidth(want), g.SetWeight(Weight(i+2)), g.SetIdle(i == 1)))
			if got, err := g.Bandwidth(); err != nil || got != want {
				t.Errorf("%s: got %v (%v), want %v", version, got, err, want)
			}
			if got, err := g.Weight(); err != nil || got != Weight(i+2) {
				t.Errorf("%s: weight %v (%v), want %d", version, got, err, i+2)
			}
			if got, err := g.Idle(); err != nil || got != (i == 1) {
				t.Errorf("%s, step %d: idle %t (%v)", version, i, got, err)
			}
		}
	}
}

// With the file for the second write gone, the other one shows what was written first.
func TestV1NeverRaisesTheRatioBetweenItsTwoWrites(t *testing.T) {
	const quota, period = "cpu.cfs_quota_us", "cpu.cfs_period_us"
	for _, c := range []struct {
		to                   units.Bandwidth
		first, value, second string
	}{
		{units.Bandwidth{Quota: 100000, Period: 200000}, period, "200000", quota},
		{units.Bandwidth{Quota: 5000, Period: 10000}, quota, "5000", period},
	} {
		g := groupWith(t, V1, map[string]string{quota: "50000", period: "100000"})
		old, err := g.Bandwidth() // The files stay open, and readable.
		must(t, err)
		must(t, os.Remove(filepath.Join(g.Dir(), c.second)))
		if err := g.SetBandwidth(old); err != nil {
			t.Errorf("an unchanged value was written: %v", err)
		}
		if err := g.SetBandwidth(c.to); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), c.second) {
			t.Errorf("got %v, want a failure on %s", err, c.second)
		}
		wantFile(t, g, c.first, c.value)
	}
}

func TestCrunsChildCountsAsPartOfTheContainer(t *testing.T) {
	g := groupWith(t, V2, map[string]string{"cpu.max": "max 100000", "container/cpu.max": "5000 100000"})
	g.isContainer = true
	if got, err := g.Bandwidth(); err != nil || got.Limit() != 50 {
		t.Errorf("a container whose child has 50m reads as %v (%v)", got, err)
	}
	must(t, g.SetBandwidth(units.Bandwidth{Quota: 70000, Period: 100000}))
	wantFile(t, g, "cpu.max", "70000 100000")
	wantFile(t, g, "container/cpu.max", "70000 100000")
	put(t, "9000 100000", g.Dir(), "cpu.max")
	if got, err := g.Bandwidth(); err != nil || got.Limit() != 90 {
		t.Errorf("a container whose scope has 90m reads as %v (%v)", got, err)
	}
}

func TestNoPathLeadsOutOfAContainer(t *testing.T) {
	g := groupWith(t, V1, nil)
	if got := g.Below("../../other").Dir(); got != filepath.Join(g.Dir(), "other") {
		t.Errorf("got %s", got)
	}
}

func TestOptionalFiles(t *testing.T) {
	v2 := groupWith(t, V2, map[string]string{
		"cpu.max.burst": "2000", "cpu.pressure": "some avg10=0.00 total=1500\nfull avg10=0.00 total=7",
	})
	v1 := groupWith(t, V1, nil)
	got := fmt.Sprint(v2.Burst()) + fmt.Sprint(v2.Waited()) + fmt.Sprint(v1.Burst())
	if got != "2000 <nil>1.5ms <nil>0 <nil>" {
		t.Errorf("got %s", got)
	}
	if _, err := v1.Waited(); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("pressure on v1: %v", err)
	}
}

// 256 busy CPUs use 2^63 nanoseconds in fourteen months.
func TestUsageStillCountsPastTheRangeOfADuration(t *testing.T) {
	for version, c := range map[Version][3]string{
		V1: {"cpuacct.usage", "9223372036854775000", "9223372037854775000"},
		V2: {"cpu.stat", "usage_usec 9223372036854775", "usage_usec 9223372037854775"},
	} {
		g := groupWith(t, version, map[string]string{c[0]: c[1]})
		before, err := g.Usage()
		must(t, err)
		put(t, c[2], g.Dir(), c[0])
		if after, err := g.Usage(); err != nil || after-before != time.Second {
			t.Errorf("%s: used %v (%v), want 1s", version, after-before, err)
		}
	}
}

func TestErrorsNameTheFileAndQuoteIt(t *testing.T) {
	files := map[string]string{
		"cpu.max": "lots 100000", "cpu.weight": "-3", "cpu.stat": strings.Repeat("other 1\n", 99) + "nr_periods 1",
		"cpu.pressure": "full total=1", "cpuset.cpus.effective": "3-1",
	}
	g := groupWith(t, V2, files)
	for name, got := range map[string]string{
		"cpu.max": fmt.Sprint(g.Bandwidth()), "cpu.weight": fmt.Sprint(g.Weight()), "cpu.stat": fmt.Sprint(g.Throttling()),
		"cpu.pressure": fmt.Sprint(g.Waited()), "cpuset.cpus.effective": fmt.Sprint(g.CPUs()),
	} {
		if want := fmt.Sprintf("%s: %q", filepath.Join(g.Dir(), name), files[name]); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestWeightScales(t *testing.T) {
	for request, want := range map[units.Millicores][3]Weight{
		0: {2, 1, 1}, 100: {102, 4, 17}, 1000: {1024, 39, 100}, 256_000: {262144, 10000, 10000},
		999_000: {262144, 10000, 10000},
	} {
		if got := [3]Weight{Shares.Weight(request), Linear.Weight(request), Quadratic.Weight(request)}; got != want {
			t.Errorf("%v: got %v, want %v", request, got, want)
		}
	}
}

// FuzzFiles checks that each number a parser returns is written in the text, where it belongs.
func FuzzFiles(f *testing.F) {
	for _, text := range []string{
		"max 100000", "50000 100000", "-1", "42", "nr_periods 3\nnr_throttled 1", "some avg10=0.00 total=12\nfull total=1",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if n, err := parseCount([]byte(text)); err == nil && !spells(text, n) {
			t.Errorf("count %d", n)
		}
		if b, err := parseMax([]byte(text)); err == nil {
			quota, period, _ := strings.Cut(text, " ")
			if unlimited := quota == "max" || quota == "-1"; unlimited != (b.Quota == units.NoQuota) ||
				!unlimited && !spells(quota, int64(b.Quota)) || !spells(period, int64(b.Period)) {
				t.Errorf("bandwidth %+v", b)
			}
		}
		checkKeyedParsers(t, text)
	})
}

func spells(digits string, n int64) bool {
	return n >= 0 && digits != "" && strings.TrimLeft(digits, "0") == strings.TrimLeft(fmt.Sprint(n), "0")
}

func checkKeyedParsers(t *testing.T, text string) {
	if got, err := parseThrottling([]byte(text)); err == nil {
		for key, n := range map[string]int64{"\nnr_periods ": got.Periods, "\nnr_throttled ": got.Throttled} {
			_, rest, _ := strings.Cut("\n"+text, key)
			if value, _, _ := strings.Cut(rest, "\n"); !spells(strings.TrimSpace(value), n) {
				t.Errorf("throttling %+v", got)
			}
		}
	}
	if waited, err := parsePressure([]byte(text), "full "); err == nil {
		if !slices.ContainsFunc(strings.Split(text, "\n"), func(line string) bool {
			total := strings.TrimSpace(line[strings.LastIndex(line, "=")+1:])
			return strings.HasPrefix(line, "full ") && (len(total) >= 16 || spells(total, waited.Microseconds()))
		}) {
			t.Errorf("waited %v", waited)
		}
	}
}
