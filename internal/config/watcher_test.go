package config

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/stats"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func save(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
}

func (w *Watcher) reload(apply func(Config)) {
	w.poll(apply)
	w.poll(apply)
}

// project updates a volume as the kubelet does.
func project(t *testing.T, path, text string) {
	dir, name := filepath.Split(path)
	version, err := os.MkdirTemp(dir, "..version")
	must(t, err)
	save(t, filepath.Join(version, name), text)
	old, _ := os.Readlink(dir + "..data") // There is none at first.
	must(t, os.Symlink(filepath.Base(version), dir+"..data_tmp"))
	must(t, os.Rename(dir+"..data_tmp", dir+"..data"))
	if old == "" {
		must(t, os.Symlink("..data/"+name, path))
	} else {
		must(t, os.RemoveAll(dir+old))
	}
}

func TestEveryWayOfSavingIsNoticed(t *testing.T) {
	for name, write := range map[string]func(t *testing.T, path, text string){
		"in place": save,
		"volume":   project,
		"renamed over": func(t *testing.T, path, text string) {
			save(t, path+".new", text)
			must(t, os.Rename(path+".new", path))
		},
		"removed and made again": func(t *testing.T, path, text string) {
			must(t, os.RemoveAll(path))
			save(t, path, text)
		},
		"behind a link": func(t *testing.T, path, text string) {
			target := filepath.Join(filepath.Dir(path), "elsewhere", "real.yaml")
			save(t, target+".new", text)
			must(t, os.Rename(target+".new", target))
			if _, err := os.Lstat(path); err != nil {
				must(t, os.Symlink(target, path))
			}
		},
		"a link pointed elsewhere": func(t *testing.T, path, text string) {
			target := filepath.Join(t.TempDir(), "real.yaml")
			save(t, target, text)
			must(t, os.Symlink(target, path+".new"))
			must(t, os.Rename(path+".new", path))
		},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "config.yaml")
			write(t, path, "cpu.interval: 1s")
			w, _ := Open(path, t.TempDir(), slog.New(slog.DiscardHandler))
			write(t, path, "cpu.interval: 2s") // A change before Run is not missed.
			applied, _ := runQuickly(t, w)
			for want := 2 * time.Second; want <= 4*time.Second; want += time.Second {
				if got := awaitConfig(t, applied).Loop.Interval; got != want {
					t.Fatalf("got %v, want %v", got, want)
				}
				write(t, path, "cpu.interval: "+(want+time.Second).String())
			}
		})
	}
}

// runQuickly runs a watcher on the real clock, which the kernel's notifications need, until stop or the test's end.
func runQuickly(t *testing.T, w *Watcher) (applied chan Config, stop func()) {
	w.interval = 5 * time.Millisecond
	applied = make(chan Config, 10)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { w.Run(ctx, func(c Config) { applied <- c }) })
	t.Cleanup(running.Wait)
	return applied, func() {
		cancel()
		running.Wait()
	}
}

// awaitConfig gives up before the watcher would read the file unprompted.
func awaitConfig(t *testing.T, applied <-chan Config) Config {
	t.Helper()
	select {
	case c := <-applied:
		return c
	case <-time.After(restInterval / 4):
		t.Fatal("the change was never applied")
		return Config{}
	}
}

func TestAFileAtRestIsNotRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config.yaml")
	w, _ := Open(path, t.TempDir(), slog.New(slog.DiscardHandler))
	applied, stop := runQuickly(t, w)
	time.Sleep(5 * w.interval) // A missing file cannot be watched, and is polled for.
	project(t, path, "mode: suppress")
	awaitConfig(t, applied)
	time.Sleep(50 * w.interval)
	stop()
	if w.reads > settledReads {
		t.Errorf("the file was read %d times", w.reads)
	}
}

func TestOnlyAGoodChangeIsApplied(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config.yaml")
	var log strings.Builder
	save(t, path, "mode: suppress")
	w, _ := Open(path, t.TempDir(), slog.New(slog.NewTextHandler(&log, nil)))
	var applied int64
	for _, step := range []struct {
		text, refused, logged string
		reloads               int64
	}{
		{text: "# The same in other words.\nmode: Suppress"},
		{text: "mode: fast", refused: `line 1: mode: "fast"`, logged: "refusing"},
		{text: "\n", refused: "the file is empty", logged: "refusing"},
		{text: "\ufeff# Our config\n", refused: "the file is empty"},
		{text: missingFile, refused: "no such file", logged: "refusing"},
		{text: "mode: suppress", logged: "good again"},
		{text: "mode: suppress\nctlloc: in", logged: "no effect: ctlloc"},
		{text: "{}", logged: "changed=[mode]", reloads: 1},
		{text: "", reloads: 1},
	} {
		saveOrRemove(t, path, step.text)
		log.Reset()
		for range 4 {
			w.poll(func(Config) { applied++ })
		}
		state := w.State()
		if applied != step.reloads || state.Reloads != applied || (state.Refused == "") != (step.refused == "") ||
			!strings.Contains(state.Refused, step.refused) {
			t.Errorf("%q: applied %d, with the state %+v", step.text, applied, state)
		}
		lines := strings.Count(log.String(), "\n")
		if lines != min(len(step.logged), 1) ||
			!strings.Contains(log.String(), step.logged) {
			t.Errorf("%q: logged %q, want %q once", step.text, log.String(), step.logged)
		}
	}
}

func TestAHalfWrittenFileIsLeftAlone(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "config.yaml"))
	must(t, err)
	w, _ := Open(file.Name(), t.TempDir(), slog.New(slog.DiscardHandler))
	for _, part := range []string{"cpu.interval: 2s\n", "mode: observe\n"} {
		_, err = file.WriteString(part)
		must(t, err)
		w.poll(func(c Config) { t.Errorf("applied\n%s", &c) })
		if w.State() != (stats.Config{}) {
			t.Errorf("the state is %+v", w.State())
		}
	}
	must(t, file.Close())
	var got Config
	w.poll(func(c Config) { got = c })
	if got.Loop.Mode != controller.Observe || got.Loop.Interval != 2*time.Second {
		t.Errorf("got\n%s", &got)
	}
}

func TestWithoutAFileThereIsNothingToWatch(t *testing.T) {
	for _, path := range []string{"", os.DevNull} {
		w, first := Open(path, t.TempDir(), slog.New(slog.DiscardHandler))
		w.Run(t.Context(), nil)
		if first.Loop.Mode != controller.Enforce || w.State() != (stats.Config{}) {
			t.Errorf("%q: the mode is %s, with the state %+v", path, first.Loop.Mode, w.State())
		}
	}
}

// missingFile in place of a file's text removes the file.
const missingFile = "(no file)"

func saveOrRemove(t *testing.T, path, text string) {
	save(t, path, text)
	if text == missingFile {
		must(t, os.Remove(path))
	}
}

func startWith(t *testing.T, path, state, text string) (*Watcher, Config) {
	saveOrRemove(t, path, text)
	w, first := Open(path, state, slog.New(slog.DiscardHandler))
	w.Keep()
	return w, first
}

func TestAnAgentWithABadFileStartsWithTheLastGoodOne(t *testing.T) {
	const good = "{mode: suppress, cpu: {interval: 2s}}"
	want := parse(t, good)
	for _, bad := range []string{"cpu: {maxQuota: 150%}", "\x00", "", missingFile} {
		path, state := filepath.Join(t.TempDir(), "config.yaml"), t.TempDir()
		w, _ := startWith(t, path, state, "mode: enforce")
		save(t, path, good)
		w.reload(func(Config) {})
		w.Keep()
		for range 2 { // The bad file must not become the copy.
			w, first := startWith(t, path, state, bad)
			if first.String() != want.String() || w.State().Refused == "" || w.State().NoneGood {
				t.Errorf("%q after a good file: the state is %+v, with\n%s", bad, w.State(), &first)
			}
		}
		if records, _ := filepath.Glob(filepath.Join(state, "*.json")); len(records) > 0 {
			t.Errorf("the ledger would take %v for its own", records)
		}
		if other, _ := Open(path+".other", state, slog.New(slog.DiscardHandler)); !other.State().NoneGood {
			t.Error("the copy stood in for another file")
		}
		must(t, RemoveLastGood(state))
		must(t, os.Remove(state)) // It is empty.
	}
}

// An empty file is not among these: with nothing to lose, it means the defaults.
func TestAnAgentWithNoGoodFileObserves(t *testing.T) {
	for _, bad := range []string{"cpu: {maxQuota: 150%}", "\x00", missingFile} {
		path := filepath.Join(t.TempDir(), "config.yaml")
		w, first := startWith(t, path, t.TempDir(), bad)
		if first.Loop.Mode != controller.Observe || w.State().Refused == "" || !w.State().NoneGood {
			t.Errorf("%q alone: the mode is %s, with the state %+v", bad, first.Loop.Mode, w.State())
		}
		save(t, path, "{}")
		w.reload(func(c Config) { first = c })
		if first.Loop.Mode != controller.Enforce || w.State() != (stats.Config{Reloads: 1}) {
			t.Errorf("%q mended: the mode is %s, with the state %+v", bad, first.Loop.Mode, w.State())
		}
	}
}

func TestACopyThatCannotBeWrittenIsTriedAgain(t *testing.T) {
	path, state := filepath.Join(t.TempDir(), "config.yaml"), filepath.Join(t.TempDir(), "later")
	save(t, path, "mode: suppress")
	var log strings.Builder
	w, _ := Open(path, state, slog.New(slog.NewTextHandler(&log, nil)))
	w.Keep()
	w.Keep()
	must(t, os.Mkdir(state, 0o700))
	w.Keep()
	w.reload(nil)
	if w.accepted.Load() != w.kept {
		t.Error("a file that has not changed is to be copied again")
	}
	if kept, _ := w.lastGood.load(); kept.Loop.Mode != controller.Suppress ||
		strings.Count(log.String(), "cannot keep") != 1 {
		t.Errorf("the copy has the mode %q, and the log is %q", kept.Loop.Mode, log.String())
	}
}
