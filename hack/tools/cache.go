package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

// completeMarker is written last, so a folder without it is an interrupted install.
const completeMarker = ".complete"

// A Tool is a set of programs that are installed together.
type Tool struct {
	Name     string
	Version  string
	Programs []string
	Sources  []Source // in order of preference
}

// A Source is one way to get a tool.
type Source interface {
	fmt.Stringer
	// Install puts the tool's programs, or links to them, into the empty folder into.Bin().
	// It may keep other files anywhere else in into.Dir.
	Install(ctx context.Context, cache *Cache, tool Tool, into Installed) error
}

// Installed is a tool's folder in the cache.
type Installed struct{ Dir string }

// Bin is the folder of the tool's programs.
func (i Installed) Bin() string { return filepath.Join(i.Dir, "bin") }

// Path is where the named program is.
func (i Installed) Path(program string) string { return filepath.Join(i.Bin(), program) }

// Root is where packages are unpacked.
func (i Installed) Root() string { return filepath.Join(i.Dir, "root") }

// A Cache is a folder of installed tools. Goroutines and processes may share one.
type Cache struct {
	Dir      string
	Progress io.Writer // nil for silence

	progressMu sync.Mutex
}

// OpenCache returns the cache in $GLEANER_CACHE, or else in the user's cache folder.
func OpenCache(progress io.Writer) (*Cache, error) {
	dir := os.Getenv("GLEANER_CACHE")
	if dir == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return nil, fmt.Errorf("find a cache folder: %w; set GLEANER_CACHE", err)
		}
		dir = filepath.Join(base, "gleaner")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, fmt.Errorf("resolve GLEANER_CACHE: %w", err)
	}
	return &Cache{Dir: dir, Progress: progress}, nil
}

// Report writes one line of progress.
func (c *Cache) Report(line string) {
	if c.Progress == nil {
		return
	}
	c.progressMu.Lock()
	defer c.progressMu.Unlock()
	_, _ = fmt.Fprintln(c.Progress, line)
}

// Lock takes the named lock, which holds across processes and ends with its holder.
func (c *Cache) Lock(ctx context.Context, name string) (unlock func(), err error) {
	dir := filepath.Join(c.Dir, "locks")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, fmt.Errorf("make the cache: %w; set GLEANER_CACHE to a writable folder", err)
	}
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_CREATE|os.O_RDONLY, 0o644)
	if err != nil {
		return nil, fmt.Errorf("open a lock: %w; set GLEANER_CACHE to a writable folder", err)
	}
	for {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return func() { _ = file.Close() }, nil
		}
		if errors.Is(err, syscall.EWOULDBLOCK) {
			select {
			case <-time.After(50 * time.Millisecond):
				continue
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		_ = file.Close()
		return nil, fmt.Errorf("lock %s: %w", file.Name(), err)
	}
}

// Install returns the tool's folder, and installs the tool first if it is not whole.
func (c *Cache) Install(ctx context.Context, tool Tool) (Installed, error) {
	id := tool.Name + "-" + tool.Version
	into := Installed{Dir: filepath.Join(c.Dir, "tools", id)}
	if into.complete(tool) {
		return into, nil
	}
	defer c.reportWhileBusy(id)()
	unlock, err := c.Lock(ctx, id)
	if err != nil {
		return Installed{}, err
	}
	defer unlock()
	if into.complete(tool) {
		return into, nil
	}

	c.Report("installing " + id)
	var failures []error
	for _, source := range tool.Sources {
		started := time.Now()
		err := c.installFrom(ctx, source, tool, into)
		if err == nil {
			c.Report(fmt.Sprintf("installed %s from %s in %.0f s", id, source, time.Since(started).Seconds()))
			return into, nil
		}
		failures = append(failures, fmt.Errorf("from %s: %w", source, err), os.RemoveAll(into.Dir))
		if ctx.Err() != nil {
			return Installed{}, fmt.Errorf("install %s: %w", id, ctx.Err())
		}
	}
	return Installed{}, fmt.Errorf("install %s: make one of these sources work, and run again:\n%w", id,
		errors.Join(failures...))
}

// InstallAll installs tools side by side, and returns their folders by name.
func (c *Cache) InstallAll(ctx context.Context, tools ...Tool) (map[string]Installed, error) {
	folders := make([]Installed, len(tools))
	errs := make([]error, len(tools))
	var wg sync.WaitGroup
	for i, tool := range tools {
		wg.Go(func() { folders[i], errs[i] = c.Install(ctx, tool) })
	}
	wg.Wait()
	byName := map[string]Installed{}
	for i, tool := range tools {
		byName[tool.Name] = folders[i]
	}
	return byName, errors.Join(errs...)
}

func (c *Cache) installFrom(ctx context.Context, source Source, tool Tool, into Installed) error {
	if err := os.RemoveAll(into.Dir); err != nil {
		return err
	}
	if err := os.MkdirAll(into.Bin(), 0o755); err != nil {
		return err
	}
	if err := source.Install(ctx, c, tool, into); err != nil {
		return err
	}
	if err := into.hasPrograms(tool); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(into.Dir, completeMarker), nil, 0o644)
}

func (c *Cache) reportWhileBusy(id string) (stop func()) {
	started := time.Now()
	done := make(chan struct{})
	var wg sync.WaitGroup
	wg.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(30 * time.Second):
				c.Report(fmt.Sprintf("still installing %s (%.0f s)", id, time.Since(started).Seconds()))
			}
		}
	})
	return func() { close(done); wg.Wait() }
}

func (i Installed) complete(tool Tool) bool {
	_, err := os.Stat(filepath.Join(i.Dir, completeMarker))
	return err == nil && i.hasPrograms(tool) == nil
}

func (i Installed) hasPrograms(tool Tool) error {
	for _, program := range tool.Programs {
		if _, err := os.Stat(i.Path(program)); err != nil {
			return fmt.Errorf("the program %s is missing: %w", program, err)
		}
	}
	return nil
}

// output runs cmd and returns what it printed. A failure quotes the end of that.
func output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.CombinedOutput()
	if err != nil {
		const most = 2000
		return "", fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, out[max(0, len(out)-most):])
	}
	return string(out), nil
}
