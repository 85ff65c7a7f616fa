package config

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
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
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := filepath.Join(t.TempDir(), "config.yaml")
			// The first text differs from what was loaded: a change before Run is not missed.
			write(t, path, "cpu.interval: 2s")
			// The deadline comes before the watcher would look of its own accord.
			ctx, cancel := context.WithTimeout(t.Context(), recheckTime-time.Second)
			defer cancel()
			applied := make(chan Config, 10)
			go NewWatcher(path, Default(), slog.New(slog.DiscardHandler)).Run(ctx, func(c Config) { applied <- c })
			for want := 2 * time.Second; want <= 4*time.Second; want += time.Second {
				select {
				case got := <-applied:
					if got.Settings.Interval != want {
						t.Fatalf("got %v, want %v", got.Settings.Interval, want)
					}
				case <-ctx.Done():
					t.Fatalf("%v was never applied", want)
				}
				write(t, path, "cpu.interval: "+(want+time.Second).String())
			}
		})
	}
}

func TestOnlyAGoodChangeIsApplied(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config.yaml")
	var log strings.Builder
	w := NewWatcher(path, parse(t, "mode: suppress"), slog.New(slog.NewTextHandler(&log, nil)))
	const missing = "(no file)"
	var applied int64
	for _, step := range []struct {
		text, refused, logged string
		reloads               int64
	}{
		{text: "# The same in other words.\nmode: Suppress"},
		{text: "mode: fast", refused: `line 1: mode: "fast"`, logged: "refusing"},
		{text: "\n", refused: "the file is empty", logged: "refusing"},
		{text: "\ufeff# Our config\n", refused: "the file is empty"},
		{text: missing, refused: "no such file", logged: "refusing"},
		{text: "mode: suppress", logged: "good again"},
		{text: "mode: suppress\nctlloc: in", logged: "no effect: ctlloc"},
		{text: "{}", logged: "changed=[mode]", reloads: 1},
		{text: "", reloads: 1},
	} {
		if save(t, path, step.text); step.text == missing {
			must(t, os.Remove(path))
		}
		log.Reset()
		for range 2 {
			w.reload(func(Config) { applied++ })
		}
		state := w.State()
		if applied != step.reloads || state.Reloads != applied || (state.Refused == "") != (step.refused == "") || !strings.Contains(state.Refused, step.refused) {
			t.Errorf("%q: applied %d, with the state %+v", step.text, applied, state)
		}
		if lines := strings.Count(log.String(), "\n"); lines != min(len(step.logged), 1) || !strings.Contains(log.String(), step.logged) {
			t.Errorf("%q: logged %q, want %q once", step.text, log.String(), step.logged)
		}
	}
}

func TestAHalfWrittenFileIsLeftAlone(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells whether a file is open for writing")
	}
	file, err := os.Create(filepath.Join(t.TempDir(), "config.yaml"))
	must(t, err)
	w := NewWatcher(file.Name(), parse(t, "mode: suppress"), slog.New(slog.DiscardHandler))
	for _, part := range []string{"cpu.interval: 2s\n", "mode: observe\n"} {
		_, err = file.WriteString(part)
		must(t, err)
		if wait := w.reload(func(c Config) { t.Errorf("applied\n%s", &c) }); wait != writerWait || w.State() != (stats.Config{}) {
			t.Errorf("it waits %v, with the state %+v", wait, w.State())
		}
	}
	must(t, file.Close())
	var got Config
	if w.reload(func(c Config) { got = c }); got.Settings.Mode != controller.Observe || got.Settings.Interval != 2*time.Second {
		t.Errorf("got\n%s", &got)
	}
}

func TestWithoutAFileTheWatcherOnlyWarns(t *testing.T) {
	for _, path := range []string{"", os.DevNull} {
		var log strings.Builder
		NewWatcher(path, parse(t, "ctlloc: in"), slog.New(slog.NewTextHandler(&log, nil))).Run(t.Context(), nil)
		if strings.Count(log.String(), "no effect: ctlloc") != 1 {
			t.Errorf("%q: logged %q", path, log.String())
		}
	}
}
