package ledger

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"gleaner.dev/gleaner/pkg/units"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func samplePod() *Pod {
	return &Pod{
		Namespace: "batch", Name: "job", Direct: true, Weight: 39, Request: 1000, Limit: 2000, Written: 1,
		Containers: map[string]*Container{"c0ffee": {
			Name: "main", Own: units.Bandwidth{Quota: 200000, Period: 100000}, Limit: 2000, Guessed: true,
			Stored: &units.Bandwidth{Quota: units.NoQuota, Period: 100000}, Sent: []units.Bandwidth{{Quota: 5000, Period: 100000}},
		}},
	}
}

var sampleCorrections = Corrections{"Burstable": {Own: 79, Written: 40}}

func wantSample(t *testing.T, l Ledger, id string) {
	t.Helper()
	got, err := l.Load()
	must(t, err)
	if want := (Contents{Pods: map[string]*Pod{id: samplePod()}, Corrections: sampleCorrections, Damaged: map[string]error{}}); !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func sealed(data string) string {
	return fmt.Sprintf(`{"version":1,"crc32":%d,"data":%s}`, crc32.ChecksumIEEE([]byte(data)), data)
}

// Every later release must read these files, since nodes hold them. Never write them anew.
func TestFormatVersion1KeepsLoading(t *testing.T) { wantSample(t, Ledger{"testdata/v1"}, "1234-abcd") }

func TestRecordsComeBackAndLeaveNothingBehind(t *testing.T) {
	for _, id := range []string{"1234-abcd", "../up%2F"} {
		l := Ledger{t.TempDir()}
		must(t, errors.Join(l.SavePod(id, samplePod()), l.SaveCorrections(sampleCorrections)))
		must(t, os.WriteFile(filepath.Join(l.Dir, scratchFile), []byte(`{"vers`), 0o600))
		wantSample(t, l, id)
		must(t, errors.Join(l.SavePod(id, nil), l.SavePod(id, nil), l.SaveCorrections(nil)))
		if left, err := os.ReadDir(l.Dir); err != nil || len(left) > 0 {
			t.Fatalf("left behind: %v (%v)", left, err)
		}
	}
}

func TestDamageCostsOnlyItsOwnRecord(t *testing.T) {
	l := Ledger{t.TempDir()}
	must(t, l.SavePod("good", samplePod()))
	whole, err := encode(samplePod())
	must(t, err)
	damaged := []string{
		strings.Replace(string(whole), "200000", "200001", 1), strings.Repeat("\x00", len(whole)), "{}",
		sealed("null"), sealed(`{"containers":{"a":null}}`), sealed(`{"containers":{"a":{}}}`),
	}
	for torn := range whole {
		damaged = append(damaged, string(whole[:torn]))
	}
	for _, text := range damaged {
		must(t, os.WriteFile(filepath.Join(l.Dir, "pod-bad.json"), []byte(text), 0o600))
		got, err := l.Load()
		must(t, err)
		if len(got.Pods) != 1 || got.Pods["good"] == nil || !strings.Contains(fmt.Sprint(got.Damaged["bad"]), "pod-bad.json") {
			t.Fatalf("%q: got %+v", text, got)
		}
	}
}

func TestANewerFormatIsNotTakenForDamage(t *testing.T) {
	for _, name := range []string{"pod-a.json", correctionsFile} {
		for _, text := range []string{`{"version":2,"crc32":1,"data":{}}`, `{"crc32":"now-a-string","version":2}`} {
			l := Ledger{t.TempDir()}
			must(t, os.WriteFile(filepath.Join(l.Dir, name), []byte(text), 0o600))
			if _, err := l.Load(); !errors.Is(err, ErrNewerFormat) {
				t.Errorf("%s with %s: %v", name, text, err)
			}
		}
	}
}

func TestAFailedWriteKeepsTheOldRecord(t *testing.T) {
	l := Ledger{t.TempDir()}
	must(t, errors.Join(l.SavePod("a", samplePod()), l.SaveCorrections(sampleCorrections), os.Mkdir(filepath.Join(l.Dir, scratchFile), 0o700)))
	if err := l.SavePod("a", &Pod{Name: "other"}); err == nil || !strings.Contains(err.Error(), "write the ledger") {
		t.Errorf("got %v", err)
	}
	wantSample(t, l, "a")
}

func TestTheLockTakesAllDirectoriesOrNone(t *testing.T) {
	a, b := t.TempDir(), t.TempDir()
	first, err := TryLock(b)
	must(t, err)
	if _, err := TryLock(a, b); !errors.Is(err, ErrLocked) {
		t.Fatalf("a second lock: %v", err)
	}
	if _, err := TryLock(a, filepath.Join(a, "missing")); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("a missing directory: %v", err)
	}
	first.Unlock()
	second, err := TryLock(a, b)
	must(t, err)
	second.Unlock()
}

// FuzzDecode checks that whatever loads is safe to use, and is unchanged by another save. It also
// seals its input, to get past the checksum.
func FuzzDecode(f *testing.F) {
	whole, err := encode(samplePod())
	must(f, err)
	f.Add(string(whole))
	f.Add(`{"name":"job","containers":{"a":{"own":{"quota":-1,"period":1000},"sent":[]}}}`)
	f.Fuzz(func(t *testing.T, input string) {
		for _, text := range []string{input, sealed(input)} {
			pod, err := decodePod([]byte(text))
			if err != nil {
				continue
			}
			if pod.Containers == nil {
				t.Fatal("no map of containers")
			}
			for id, c := range pod.Containers {
				if c.Own.Period <= 0 {
					t.Fatalf("container %q has no period", id)
				}
				if len(c.Sent) == 0 {
					c.Sent = nil
				}
			}
			saved, err := encode(pod)
			must(t, err)
			if again, err := decodePod(saved); err != nil || !reflect.DeepEqual(again, pod) {
				t.Fatalf("%s came back as %+v (%v)", saved, again, err)
			}
		}
	})
}
