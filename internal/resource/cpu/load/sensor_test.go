package load

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

// The columns are hundredths of a second: user nice system idle iowait irq softirq steal guest guest_nice.
const start = "cpu0 100 100 100 100 100 100 100 100 100 100\n"

var boot = time.Unix(1_000_000, 0)

type machine string

func newMachine(t *testing.T, stat, isolated string) (machine, *Sensor, error) {
	m := machine(t.TempDir())
	m.write(t, "stat", stat)
	if isolated != "" {
		m.write(t, "isolated", isolated)
	}
	s, err := New(string(m), filepath.Join(string(m), "isolated"), boot)
	return m, s, err
}

func (m machine) write(t *testing.T, name, text string) {
	if err := os.WriteFile(filepath.Join(string(m), name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestOneSecondOnOneCPU(t *testing.T) {
	for name, c := range map[string]struct {
		after        string
		busy, stolen units.Millicores
		err          string
	}{
		"every kind of work":      {after: "110 110 110 140 110 110 110 100 100 100", busy: 500},
		"guest time counts once":  {after: "130 120 100 150 100 100 100 100 130 120", busy: 500},
		"iowait turns into idle":  {after: "125 100 100 215 60 100 100 100 100 100", busy: 250},
		"heavy steal":             {after: "110 100 100 100 100 100 100 190 100 100", busy: 100, stolen: 900},
		"steal runs backwards":    {after: "150 100 100 150 100 100 100 10 100 100", busy: 500},
		"steal jumps":             {after: "200 100 100 100 100 100 100 999999 100 100", busy: 500, stolen: 500},
		"idle steps back a tick":  {after: "200 100 100 99 100 100 100 100 100 100", busy: 1000},
		"work jumps":              {after: "99999 100 100 100 100 100 100 100 100 100", busy: 1000},
		"work runs backwards":     {after: "10 100 100 200 100 100 100 100 100 100", err: "cpu0: the counters ran backwards"},
		"idle runs backwards":     {after: "200 100 100 10 100 100 100 100 100 100", err: "ran backwards"},
		"idle jumps":              {after: "200 100 100 99999 100 100 100 100 100 100", err: "jumped ahead"},
		"nothing moves":           {after: "100 100 100 100 100 100 100 100 100 100", err: "did not move"},
		"a counter is not finite": {after: "NaN 100 100 200 100 100 100 100 100 100", err: "not numbers"},
	} {
		t.Run(name, func(t *testing.T) {
			m, s, err := newMachine(t, start, "")
			if err != nil {
				t.Fatal(err)
			}
			m.write(t, "stat", "cpu0 "+c.after+"\n")
			got, err := s.Sample(boot.Add(time.Second))
			if c.err != "" && (err == nil || !strings.Contains(err.Error(), c.err)) ||
				c.err == "" && !slices.Equal(got, []units.Load{{Busy: c.busy, Stolen: c.stolen}}) {
				t.Fatalf("got %+v (%v), want %+v", got, err, c)
			}
		})
	}
}

func TestAnIsolatedCPUGoesOfflineAndComesBack(t *testing.T) {
	m, s, err := newMachine(t, "cpu0 0 0 0 0\ncpu1 0 0 0 0\n", "1\n")
	if err != nil {
		t.Fatal(err)
	}
	first, second := units.Load{Busy: 1000}, units.Load{ID: 1, Isolated: true}
	for i, step := range []struct {
		stat   string
		online int
		want   []units.Load
	}{
		{"cpu0 100 0 0 0\ncpu1 0 0 0 100\n", 2, []units.Load{first, second}},
		{"cpu0 200 0 0 0\n", 1, []units.Load{first}},
		{"cpu0 300 0 0 0\ncpu1 0 0 0 9000\n", 2, []units.Load{first}},
		{"cpu0 0 0 0 0\ncpu1 0 0 0 9100\n", 2, nil}, // A reset costs one sample.
		{"cpu0 100 0 0 0\ncpu1 0 0 0 9200\n", 2, []units.Load{first, second}},
		{"", 2, nil},
	} {
		m.write(t, "stat", step.stat)
		got, err := s.Sample(boot.Add(time.Duration(i+1) * time.Second))
		if !slices.Equal(got, step.want) || (err != nil) != (step.want == nil) || s.CPUs() != step.online {
			t.Fatalf("step %d: got %+v (%v) of %d CPUs, want %+v", i, got, err, s.CPUs(), step)
		}
	}
}

func TestNewRefusesBadFiles(t *testing.T) {
	for want, files := range map[string][2]string{"lists no CPU": {"btime 1\n", ""}, "isolated": {start, "x"}} {
		if _, _, err := newMachine(t, files[0], files[1]); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzSample(f *testing.F) {
	f.Add(start, "cpu0 110 110 110 140 110 110 110 105 100 100\n", int64(time.Second))
	f.Add(start, "cpu0 200 100 100 100 100 100 100 200\n", int64(-10*time.Millisecond))
	f.Add(start, "cpu0 Inf 100 100 100 100 100 100 100\n", int64(time.Second))
	f.Fuzz(func(t *testing.T, before, after string, elapsed int64) {
		m, s, err := newMachine(t, before, "")
		if err != nil {
			return
		}
		m.write(t, "stat", after)
		loads, err := s.Sample(boot.Add(time.Duration(elapsed)))
		if (err != nil) != (len(loads) == 0) {
			t.Fatalf("got %v and %v", loads, err)
		}
		for _, l := range loads {
			if l.Busy < 0 || l.Stolen < 0 || l.Busy > units.Core-l.Stolen {
				t.Fatalf("out of bounds: %+v", l)
			}
		}
	})
}
