package tools

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// archive serves demo-v1.tar.gz, and the checksums that sums makes of its own.
func archive(t *testing.T, sums func(own string) string) ReleaseArchive {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	files := tar.NewWriter(zipper)
	var errs []error
	for _, name := range []string{"demo-v1/demo", "demo-v1/other"} {
		errs = append(errs, files.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(program))}))
		_, err := files.Write([]byte(program))
		errs = append(errs, err)
	}
	errs = append(errs, files.Close(), zipper.Close())
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/demo-v1.tar.gz", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(packed.Bytes()) })
	mux.HandleFunc("/SHA256SUMS", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, sums(fmt.Sprintf("%x", sha256.Sum256(packed.Bytes()))))
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return ReleaseArchive{server.URL, "demo-v1"}
}

func TestAnArchiveGivesItsProgramsAndNoMore(t *testing.T) {
	cache := &Cache{Dir: t.TempDir()}
	mustInstall(t, cache,
		demo(archive(t, func(own string) string { return "0123  demo-v1.zip\n" + own + "  demo-v1.tar.gz\n" })))
	for _, name := range []string{"bin/other", "demo-v1.tar.gz"} {
		if _, err := os.Stat(filepath.Join(cache.Dir, "tools/demo-1", name)); err == nil {
			t.Errorf("the cache holds %s", name)
		}
	}
}

func TestAnArchiveNeedsItsOwnChecksum(t *testing.T) {
	for name, sums := range map[string]func(string) string{
		"a wrong one":    func(string) string { return "0123  demo-v1.tar.gz\n" },
		"another file's": func(own string) string { return own + "  demo-v1.zip\n" },
		"none":           func(string) string { return "" },
	} {
		_, err := (&Cache{Dir: t.TempDir()}).Install(t.Context(), demo(archive(t, sums)))
		if err == nil || !strings.Contains(err.Error(), "has the checksum") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestADownloadEndsOnlyWhenItStandsStill(t *testing.T) {
	const limit, pause = 500 * time.Millisecond, 100 * time.Millisecond
	for name, c := range map[string]struct {
		bytes  int
		stalls bool
	}{
		"no answer":       {0, true},
		"half an answer":  {1, true},
		"slow but steady": {int(2 * limit / pause), false},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			for range c.bytes {
				_, _ = fmt.Fprint(w, "x")
				_ = http.NewResponseController(w).Flush()
				time.Sleep(pause)
			}
			if c.stalls {
				<-r.Context().Done()
			}
		}))
		ctx, cancel := context.WithTimeout(t.Context(), 20*limit)
		var got strings.Builder
		err := download(ctx, server.URL, &got, limit)
		if errors.Is(err, errStalled) != c.stalls || got.Len() != c.bytes {
			t.Errorf("%s: got %q, %v", name, got.String(), err)
		}
		cancel()
		server.Close()
	}
}
