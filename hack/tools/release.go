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
	"strings"
)

// Release downloads programs from their makers. Each is at BaseURL/<program>, with its checksum at
// BaseURL/<program>.sha256.
type Release struct{ BaseURL string }

func (s Release) String() string { return s.BaseURL }

// Install implements [Source].
func (s Release) Install(ctx context.Context, _ *Cache, tool Tool, into Installed) error {
	for _, program := range tool.Programs {
		if err := downloadChecked(ctx, s.BaseURL+"/"+program, into.Path(program)); err != nil {
			return err
		}
	}
	return nil
}

func downloadChecked(ctx context.Context, url, path string) error {
	var published strings.Builder
	if err := download(ctx, url+".sha256", &published); err != nil {
		return err
	}
	want, _, _ := strings.Cut(strings.TrimSpace(published.String()), " ")

	file, err := os.Create(path)
	if err != nil {
		return err
	}
	hash := sha256.New()
	if err := errors.Join(download(ctx, url, io.MultiWriter(file, hash)), file.Close()); err != nil {
		return err
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != want {
		return fmt.Errorf("%s has the checksum %s, but its makers publish %.64q", url, got, want)
	}
	return os.Chmod(path, 0o755)
}

func download(ctx context.Context, url string, to io.Writer) error {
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
	if _, err := io.Copy(to, response.Body); err != nil {
		return fmt.Errorf("download %s: %w", url, err)
	}
	return nil
}
