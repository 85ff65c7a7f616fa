package hold

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/inventory"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/stats"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type sample struct{ Own int }

// setting is a control whose cgroup is a variable.
type setting struct {
	record *Record[sample]
	now    int
	// onWrite, if set, runs before each write.
	onWrite func()
}

func (s *setting) Read() (int, error) { return s.now, nil }
func (s *setting) Own() (int, bool)   { return s.record.Data.Own, s.record.Data.Own != 0 }
func (s *setting) Remember(own int)   { s.record.Data.Own = own }

func (s *setting) Write(want int) error {
	if s.onWrite != nil {
		s.onWrite()
	}
	s.now = want
	return nil
}

// node has a holder, and the cgroup of one pod.
type node struct {
	*testing.T
	*Holder
	ledger Ledger[sample]
	group  *cgroups.Group
	logs   strings.Builder
}

func newNode(t *testing.T, folder string) *node {
	n, mount := &node{T: t}, t.TempDir()
	must(t, os.CopyFS(mount, fstest.MapFS{
		"cgroup.controllers": {}, "kubepods/cpu.weight": {}, "kubepods/poda/cpu.weight": {},
	}))
	tree, err := cgroups.Open(mount)
	must(t, err)
	n.Holder, err = Open(t.Context(), t.TempDir(), tree, slog.New(slog.NewTextHandler(&n.logs, nil)))
	must(t, err)
	t.Cleanup(n.Close)
	n.ledger, n.group = Ledger[sample]{n.Holder, folder}, tree.Pod(cgroups.PodRef{ID: "a", QoS: corev1.PodQOSGuaranteed})
	return n
}

// value returns one whose own is 7.
func (n *node) value() (*Value[int], *setting) {
	s := &setting{record: n.ledger.New(n.pod("a")), now: 7}
	must(n, s.record.Begin(&sample{}))
	return new(NewValue(s.record, Control[int]{Read: s.Read, Write: s.Write, Own: s.Own, Remember: s.Remember})), s
}

func (n *node) pod(id string) *inventory.Pod { return &inventory.Pod{ID: id, Group: n.group} }

// load returns what a ledger holds of a pod, or nil.
func (n *node) load(id string) *Record[sample] {
	n.Helper()
	p := n.pod(id)
	records, err := n.ledger.Load([]*inventory.Pod{p})
	if must(n, err); !records[p].Exists() {
		return nil
	}
	return records[p]
}

// fillDisk puts a directory in the place of the scratch file, which fails every write and no removal.
func (n *node) fillDisk() { must(n, os.MkdirAll(filepath.Join(n.dir, scratchFile, "full"), 0o700)) }

func (n *node) files() []string {
	files, err := filepath.Glob(filepath.Join(n.dir, "*"))
	must(n, err)
	return files
}

func TestAValueIsRememberedWrittenOnceRepairedAndGivenBack(t *testing.T) {
	n := newNode(t, "")
	v, s := n.value()
	s.onWrite = func() {
		if own := n.load("a").Data.Own; own != 7 {
			t.Errorf("at a write the ledger has %d", own)
		}
	}
	must(t, errors.Join(v.Hold(1), v.Hold(1)))
	s.now = 5
	must(t, v.Hold(1))
	if s.now != 1 || v.Foreign() != 5 || n.Counts() != (stats.Writes{CgroupWrites: 2, DriftRepairs: 1}) {
		t.Errorf("it is %d, after %+v", s.now, n.Counts())
	}
	must(t, errors.Join(v.GiveBack(), s.record.Release()))
	if s.now != 7 || n.load("a") != nil || n.Counts().Releases != 1 {
		t.Errorf("it is %d, and the ledger has %v", s.now, n.files())
	}
}

func TestAnObserverHoldsNothingAndGivesBack(t *testing.T) {
	n := newNode(t, "")
	v, s := n.value()
	for _, step := range []struct {
		observing bool
		want      int
	}{{true, 7}, {false, 1}, {true, 7}} {
		n.Advance(step.observing)
		if must(t, v.Hold(1)); s.now != step.want {
			t.Errorf("observing: %v; it is %d, want %d", step.observing, s.now, step.want)
		}
	}
}

func TestAFullDiskStopsOnlyTheFirstChange(t *testing.T) {
	n := newNode(t, "")
	v, s := n.value()
	n.fillDisk()
	for range 2 {
		if err := v.Hold(1); UnlessGone(err) == nil || !strings.Contains(err.Error(), "write the ledger") || s.now != 7 {
			t.Fatalf("it is %d, and the error %v", s.now, err)
		}
	}
	if got := n.load("a").Data; got.Own != 0 {
		t.Errorf("the old record has become %+v", got)
	}
	must(t, os.RemoveAll(filepath.Join(n.dir, scratchFile)))
	must(t, v.Hold(1))
	n.fillDisk()
	s.record.Changed()
	if must(t, v.Hold(2)); s.now != 2 {
		t.Errorf("it is %d", s.now)
	}
}

func TestARecordThatCannotBeginLeavesNoCopy(t *testing.T) {
	n := newNode(t, "")
	n.fillDisk()
	if r := n.ledger.New(n.pod("a")); r.Begin(&sample{7}) == nil || r.Exists() || n.load("a") != nil {
		t.Errorf("got %+v", r)
	}
}

func TestRecordsComeBackAndLeaveNothingBehind(t *testing.T) {
	for _, folder := range []string{"", "memory"} {
		for _, id := range []string{"1234-abcd", "../up%2F"} {
			n := newNode(t, folder)
			must(t,
				errors.Join(n.ledger.New(n.pod(id)).Begin(&sample{7}),
					n.ledger.New(&inventory.Pod{ID: "gone", Group: n.tree.QoS(corev1.PodQOSBurstable)}).Begin(&sample{8})))
			must(t, os.WriteFile(filepath.Join(n.dir, folder, scratchFile), []byte(`{"vers`), 0o600))
			if other := (&node{T: t, ledger: Ledger[sample]{n.Holder, "disk"}, group: n.group}).load(id); other != nil {
				t.Errorf("another part reads %+v", other)
			}
			r := n.load(id)
			if r.Data.Own != 7 || n.logs.Len() > 0 {
				t.Errorf("got %+v, and the log %q", r.Data, &n.logs)
			}
			if must(t, errors.Join(r.Drop(), r.Drop())); len(n.files()) > 0 || n.load(id) != nil {
				t.Errorf("left behind: %v", n.files())
			}
		}
	}
}

func sealed(data string) string {
	return fmt.Sprintf(`{"version":1,"crc32":%d,"data":%s}`, crc32.ChecksumIEEE([]byte(data)), data)
}

func TestADamagedFileIsLostUnlessItHasACopy(t *testing.T) {
	n, whole := newNode(t, ""), sealed(`{"Own":200}`)
	damaged := []string{
		strings.Replace(whole, "200}", "201}", 1), strings.Repeat("\x00", len(whole)), "{}", sealed("null"),
		sealed(`{"Own":"x"}`),
	}
	for torn := range whole {
		damaged = append(damaged, whole[:torn])
	}
	for _, text := range damaged {
		r := n.ledger.New(n.pod("a"))
		must(t, errors.Join(r.Begin(&sample{7}), os.WriteFile(r.path, []byte(text), 0o600)))
		if got := n.load("a"); got.Lost || got.Data.Own != 7 {
			t.Fatalf("%q beside a copy: got %+v", text, got)
		}
		r.removeCopy()
		n.logs.Reset()
		if got := n.load("a"); !got.Lost || got.Data != nil || !strings.Contains(n.logs.String(), "pod-a.json") {
			t.Fatalf("%q: got %+v", text, got)
		}
	}
}

func TestANewerFormatIsNotTakenForDamage(t *testing.T) {
	for _, text := range []string{`{"version":2,"crc32":1,"data":{}}`, `{"crc32":"now-a-string","version":2}`} {
		n := newNode(t, "")
		must(t, os.CopyFS(n.dir, fstest.MapFS{"pod-a.json": {Data: []byte(text)}, "qos.json": {Data: []byte(text)}}))
		_, ofPods := n.ledger.Load(nil)
		_, ofNode := n.ledger.LoadNode("qos")
		if !errors.Is(ofPods, errNewerFormat) || !errors.Is(ofNode, errNewerFormat) || len(n.files()) != 2 {
			t.Errorf("%s: %v and %v, with %v left", text, ofPods, ofNode, n.files())
		}
	}
}

func TestTheLockTakesBothDirectoriesOrNeither(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, other := newNode(t, ""), t.TempDir()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := Open(ctx, other, n.tree, n.log); !errors.Is(err, ErrLocked) {
			t.Fatalf("with another state directory: %v", err)
		}
		n.Close()
		second, err := Open(t.Context(), other, n.tree, n.log)
		must(t, err)
		second.Close()
	})
}

// FuzzDecode checks that whatever loads is unchanged by another save. It also seals its input, to get past the
// checksum.
func FuzzDecode(f *testing.F) {
	f.Add(sealed(`{"Own":7}`))
	f.Add(`{"Own":7}`)
	f.Fuzz(func(t *testing.T, input string) {
		for _, text := range []string{input, sealed(input)} {
			if record, err := decode[sample]([]byte(text), ""); err == nil {
				saved, err := encode(record)
				must(t, err)
				if again, err := decode[sample](saved, ""); err != nil || *again != *record {
					t.Fatalf("%s came back as %+v (%v)", saved, again, err)
				}
			}
		}
	})
}
