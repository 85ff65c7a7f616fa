package config

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/fsnotify/fsnotify"
	"k8s.io/apimachinery/pkg/util/wait"

	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/stats"
)

const (
	// pollInterval is the time between two reads of a file that has changed, or that the kernel cannot watch.
	// It is short beside the minute that the kubelet takes to pass a ConfigMap on.
	pollInterval = 2 * time.Second
	// restInterval is the time between reads of a watched file. A network file system reports no remote write.
	restInterval = time.Minute
	// settledReads is how many reads in a row must agree. One alone may fall into the middle of a save.
	settledReads = 2
)

// Watcher follows the config file, and keeps a copy of the last good one on the node.
type Watcher struct {
	path    string
	log     *slog.Logger
	current Config
	state   atomic.Pointer[stats.Config]
	// interval is pollInterval, except in tests.
	interval time.Duration

	// last is what the file held at the last poll, or why it could not be read.
	// reads counts the polls that found that.
	last  string
	reads int

	lastGood lastGood
	// accepted is the text of the file when it was last good.
	accepted atomic.Pointer[[]byte]
	// kept and failed belong to Keep: the text that it last wrote, and the one that it could not.
	kept, failed *[]byte
}

// Open returns a watcher of the file at path, and the config to start with. It cannot fail: for a
// file that is refused, that is the last good one in stateDir, or else the defaults in observe mode.
func Open(path, stateDir string, log *slog.Logger) (*Watcher, Config) {
	w := &Watcher{path: path, log: log, current: Default(), interval: pollInterval, lastGood: lastGood{stateDir, path}}
	w.state.Store(&stats.Config{})
	if path == "" {
		return w, w.current
	}
	earlier, found := w.lastGood.load()
	if found {
		w.current = earlier
	}
	text, err := readFile(path)
	var first Config
	if err == nil {
		first, err = w.parse(text)
	}
	if err == nil {
		w.current = first
		w.accepted.Store(&text)
		return w, w.current
	}
	if !found {
		w.current.Loop.Mode = controller.Observe
		w.state.Store(&stats.Config{NoneGood: true})
	}
	w.refuse(err)
	return w, w.current
}

// Keep brings the copy of the last good file up to date. It is for the holder of the node's lock,
// and does no work while the copy is current.
func (w *Watcher) Keep() {
	text := w.accepted.Load()
	if text == w.kept {
		return
	}
	err := w.lastGood.save(*text)
	if err == nil {
		w.kept = text
	} else if text != w.failed {
		w.failed = text
		w.log.Warn("cannot keep a copy of the config in --state-dir, "+
			"so a restart with a bad file would leave the agent in observe mode", "error", err)
	}
}

// State returns the count of reloads, and any refusal that stands. It never blocks.
func (w *Watcher) State() stats.Config { return *w.state.Load() }

// Run calls apply, and waits for it, whenever the file comes to mean something else, until ctx
// ends. It returns at once if there is no file, or a pipe in its place.
func (w *Watcher) Run(ctx context.Context, apply func(Config)) {
	w.warn(w.current)
	if info, err := os.Stat(w.path); w.path == "" || err == nil && !info.Mode().IsRegular() {
		return
	}
	wait.UntilWithContext(ctx, func(ctx context.Context) { w.follow(ctx, apply) }, w.interval)
}

// follow polls once and, if the file has settled, sleeps until the kernel reports a change. So a file at rest wakes
// no thread. The watch is made anew each time, since most ways of saving replace the file.
func (w *Watcher) follow(ctx context.Context, apply func(Config)) {
	notifier, err := fsnotify.NewWatcher()
	if err == nil {
		defer func() { _ = notifier.Close() }()
		err = notifier.Add(w.path)
	}
	if _, notLink := os.Readlink(w.path); err == nil && notLink == nil {
		err = notifier.Add(filepath.Dir(w.path)) // A link can be pointed elsewhere without a change to its old target.
	}
	w.poll(apply)
	if err != nil || w.reads < settledReads {
		return
	}
	select {
	case <-ctx.Done():
		return
	case <-notifier.Events:
	case <-notifier.Errors:
	case <-time.After(restInterval):
	}
	w.poll(apply)
}

// poll reads the file and, once it has settled, puts it in force or refuses it.
func (w *Watcher) poll(apply func(Config)) {
	text, err := readFile(w.path)
	if read := fmt.Sprint(err, ":", string(text)); read != w.last {
		w.last = read
		w.reads = 0
	}
	w.reads++
	if w.reads != settledReads {
		return
	}
	var next Config
	if err == nil {
		next, err = w.parse(text)
	}
	if err != nil {
		w.refuse(err)
		return
	}
	if before := w.accepted.Load(); before == nil || !bytes.Equal(*before, text) {
		w.accepted.Store(&text)
	}
	w.accept(next, apply)
}

// parse also refuses an empty file, such as a failed write leaves, unless it changes nothing.
func (w *Watcher) parse(text []byte) (Config, error) {
	next, err := parseFile(w.path, text)
	if err == nil && next.Blank && len(next.changesFrom(&w.current)) > 0 {
		err = fmt.Errorf("config %s: the file is empty: write {} to return to the defaults", w.path)
	}
	return next, err
}

func (w *Watcher) refuse(err error) {
	if state := w.State(); state.Refused != err.Error() {
		state.Refused = err.Error()
		w.log.Error("refusing the config file; "+state.Fallback(), "error", err)
		w.state.Store(&state)
	}
}

func (w *Watcher) accept(next Config, apply func(Config)) {
	state, changed := w.State(), next.changesFrom(&w.current)
	if len(changed) > 0 || !slices.Equal(next.Warnings, w.current.Warnings) {
		w.warn(next)
	}
	if len(changed) > 0 {
		apply(next)
		state.Reloads++
		w.log.Info("reloaded the config", "changed", changed)
	} else if state.Refused != "" {
		w.log.Info("the config file is good again, and changes nothing")
	}
	w.current = next
	state.Refused, state.NoneGood = "", false
	w.state.Store(&state)
}

func (w *Watcher) warn(c Config) {
	for _, warning := range c.Warnings {
		w.log.Warn(warning, "config", w.path)
	}
}

// changesFrom returns the keys whose values differ.
func (c *Config) changesFrom(old *Config) []string {
	var changed []string
	before := old.Flat()
	for _, key := range c.Keys() {
		if key.Write() != before[key.Name] {
			changed = append(changed, key.Name)
		}
	}
	return changed
}
