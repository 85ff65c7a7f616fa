package kernelfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestEachReadingIsWholeAndCurrent(t *testing.T) {
	file := File{Path: filepath.Join(t.TempDir(), "stat")}
	defer file.Close()
	if _, err := file.Read(); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), file.Path) {
		t.Errorf("a missing file gives %v", err)
	}
	for _, want := range []string{"short", strings.Repeat("many pages\n", pageSize), "", "short again"} {
		if err := os.WriteFile(file.Path, []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := file.Read(); err != nil || string(got) != want {
			t.Errorf("got %d bytes of %d: %v", len(got), len(want), err)
		}
	}
}

// The kernel hands out a table, such as /proc/diskstats, a page at a time.
func TestAShortReadIsNotTheEnd(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has /proc")
	}
	file := File{Path: "/proc/self/smaps"}
	defer file.Close()
	for range 2 {
		if text, err := file.Read(); err != nil || len(text) <= pageSize || !strings.Contains(string(text), "[stack]") {
			t.Errorf("got %d bytes: %v", len(text), err)
		}
	}
}
