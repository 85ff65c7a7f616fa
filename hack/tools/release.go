package tools

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// Release downloads programs from their makers. Each is at BaseURL/<program>, with its checksum at
// BaseURL/<program>.sha256.
type Release struct{ BaseURL string }

func (s Release) String() string { return s.BaseURL }

// Install implements [Source].
func (s Release) Install(ctx context.Context, _ *Cache, tool Tool, into Installed) error {
	for _, program := range tool.Programs {
		url := s.BaseURL + "/" + program
		if err := downloadChecked(ctx, url, url+".sha256", into.Path(program)); err != nil {
			return err
		}
	}
	return nil
}

// ReleaseArchive downloads BaseURL/<Name>.tar.gz from its makers, with its checksum from BaseURL/SHA256SUMS.
// The programs are in its folder <Name>.
type ReleaseArchive struct{ BaseURL, Name string }

func (s ReleaseArchive) String() string { return s.BaseURL }

// Install implements [Source].
func (s ReleaseArchive) Install(ctx context.Context, _ *Cache, tool Tool, into Installed) error {
	archive := filepath.Join(into.Dir, s.Name+".tar.gz")
	if err := downloadChecked(ctx, s.BaseURL+"/"+filepath.Base(archive), s.BaseURL+"/SHA256SUMS", archive); err != nil {
		return err
	}
	args := []string{"-xzf", archive, "-C", into.Bin(), "--no-same-owner", "--strip-components=1"}
	if _, err := output(exec.CommandContext(ctx, "tar",
		append(args, withPrefix(s.Name+"/", tool.Programs)...)...)); err != nil {
		return err
	}
	return os.Remove(archive)
}

// checksumOf finds a file's checksum in the output of sha256sum, or in a text that is that checksum alone.
func checksumOf(name, published string) string {
	for line := range strings.Lines(published) {
		if fields := strings.Fields(line); len(fields) == 1 || len(fields) == 2 && fields[1] == name {
			return fields[0]
		}
	}
	return "none"
}

func downloadChecked(ctx context.Context, url, checksumURL, path string) error {
	var published strings.Builder
	if err := download(ctx, checksumURL, &published, stallLimit); err != nil {
		return err
	}
	want := checksumOf(filepath.Base(path), published.String())

	file, err := os.Create(path)
	if err != nil {
		return err
	}
	hash := sha256.New()
	if err := errors.Join(download(ctx, url, io.MultiWriter(file, hash), stallLimit), file.Close()); err != nil {
		return err
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != want {
		return fmt.Errorf("%s has the checksum %s, but its makers publish %.64q", url, got, want)
	}
	return os.Chmod(path, 0o755)
}

// stallLimit is how long a download may stand still before the next source gets its turn. A firewall
// that drops packets gives no error.
const stallLimit = 15 * time.Second

var errStalled = errors.New("the server sends nothing")

// watchdog is a writer that puts a timer off at each write.
type watchdog struct {
	timer *time.Timer
	limit time.Duration
}

func (w watchdog) Write(data []byte) (int, error) {
	w.timer.Reset(w.limit)
	return len(data), nil
}

// download gives up once no byte has come for limit.
func download(ctx context.Context, url string, to io.Writer, limit time.Duration) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(limit, func() { cancel(errStalled) })
	defer timer.Stop()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("download %s: %s", url, response.Status)
	}
	if _, err := io.Copy(io.MultiWriter(to, watchdog{timer, limit}), response.Body); err != nil {
		return fmt.Errorf("download %s: %w", url, err)
	}
	return nil
}
