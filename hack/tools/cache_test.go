package tools

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

const program = "#!/bin/sh\necho demo 1.2.3\n"

// release serves content as the program "demo", with the checksum of program.
func release(t *testing.T, content string) (source Release, downloads *atomic.Int32) {
	downloads = new(atomic.Int32)
	mux := http.NewServeMux()
	mux.HandleFunc("/demo", func(w http.ResponseWriter, _ *http.Request) {
		downloads.Add(1)
		_, _ = fmt.Fprint(w, content)
	})
	mux.HandleFunc("/demo.sha256", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, "%x  demo\n", sha256.Sum256([]byte(program)))
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return Release{server.URL}, downloads
}

func demo(sources ...Source) Tool {
	return Tool{Name: "demo", Version: "1", Programs: []string{"demo"}, Sources: sources}
}

func mustInstall(t *testing.T, cache *Cache, tool Tool) {
	t.Helper()
	installed, err := cache.Install(t.Context(), tool)
	if err != nil {
		t.Error(err)
		return
	}
	if got, err := os.ReadFile(installed.Path("demo")); string(got) != program {
		t.Errorf("the installed program is %q, %v", got, err)
	}
}

func TestConcurrentCallersShareOneDownload(t *testing.T) {
	source, downloads := release(t, program)
	dir := t.TempDir()
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() { mustInstall(t, &Cache{Dir: dir}, demo(source)) })
	}
	callers.Wait()
	if downloads.Load() != 1 {
		t.Errorf("there were %d downloads, want 1", downloads.Load())
	}
}

func TestAnInterruptedInstallIsDoneAgain(t *testing.T) {
	source, _ := release(t, program)
	cache := &Cache{Dir: t.TempDir()}
	torn := Installed{Dir: filepath.Join(cache.Dir, "tools", "demo-1")}
	if err := os.MkdirAll(torn.Bin(), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(torn.Path("demo"), []byte(program[:5]), 0o755); err != nil {
		t.Fatal(err)
	}
	mustInstall(t, cache, demo(source))
}

func TestAFailureNamesEverySourceAndKeepsNothing(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	corrupt, _ := release(t, "something else")
	cache := &Cache{Dir: t.TempDir()}
	_, err := cache.Install(t.Context(), demo(OnPath{}, Conda{}, Release{corrupt.BaseURL + "/absent"}, corrupt))
	for _, want := range []string{"from PATH", "micromamba", "404", "has the checksum"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error %q does not mention %q", err, want)
		}
	}
	if left, _ := os.ReadDir(filepath.Join(cache.Dir, "tools")); len(left) > 0 {
		t.Errorf("the cache holds %v", left)
	}
}

func TestPathIsUsedOnlyIfTheVersionFits(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	if err := os.WriteFile(filepath.Join(dir, "demo"), []byte(program), 0o755); err != nil {
		t.Fatal(err)
	}
	for fits, want := range map[string]int32{`demo 1\.2\.`: 0, `demo 2\.`: 1} {
		source, downloads := release(t, program)
		mustInstall(t, &Cache{Dir: t.TempDir()}, demo(OnPath{versionFlag, fits}, source))
		if downloads.Load() != want {
			t.Errorf("asking for %s made %d downloads, want %d", fits, downloads.Load(), want)
		}
	}
}
