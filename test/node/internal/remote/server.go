package remote

import (
	"context"
	"encoding/gob"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// Serve answers clients until the listener fails.
func Serve(listener net.Listener) error {
	var processes processTable
	mux := http.NewServeMux()
	handle(mux, "read", readFile)
	handle(mux, "write", writeFile)
	handle(mux, "glob", glob)
	handle(mux, "walk", walk)
	handle(mux, "run", run)
	handle(mux, "start", processes.start)
	handle(mux, "signal", processes.signal)
	handle(mux, "wait", processes.wait)
	handle(mux, "output", processes.output)
	mux.HandleFunc("/dial", tunnel)
	return http.Serve(listener, mux)
}

func handle[In, Out any](mux *http.ServeMux, name string, answer func(context.Context, In) (Out, error)) {
	mux.HandleFunc("POST /"+name, func(w http.ResponseWriter, r *http.Request) {
		var in In
		if err := gob.NewDecoder(r.Body).Decode(&in); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		// The server notices a client's hang-up only once the body is read to its end.
		_, _ = io.Copy(io.Discard, r.Body)
		out, err := answer(r.Context(), in)
		_ = gob.NewEncoder(w).Encode(reply[Out]{out, newNodeError(err)}) // fails if the client is gone
	})
}

func readFile(_ context.Context, path string) ([]byte, error) { return os.ReadFile(path) }

func glob(_ context.Context, pattern string) ([]string, error) { return filepath.Glob(pattern) }

func writeFile(_ context.Context, request writeRequest) (none, error) {
	if err := os.MkdirAll(filepath.Dir(request.Path), 0o755); err != nil {
		return none{}, err
	}
	return none{}, os.WriteFile(request.Path, request.Data, fs.FileMode(request.Mode))
}

func walk(_ context.Context, request walkRequest) (map[string]string, error) {
	// The slash makes the walk enter a root that is a link, as /sys/fs/cgroup/cpu often is.
	root := filepath.Clean(request.Root) + "/"
	files := map[string]string{}
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && slices.Contains(request.Names, entry.Name()) {
			var content []byte
			if content, err = os.ReadFile(path); err == nil {
				files[path] = string(content)
			}
		}
		// A file of a cgroup that is being removed gives ENODEV.
		if path != root && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENODEV)) {
			return nil
		}
		return err
	})
	return files, err
}

// tunnelOpen is the server's last word on a connection before it only relays.
const tunnelOpen = "HTTP/1.1 101 Switching Protocols\r\n\r\n"

func tunnel(w http.ResponseWriter, r *http.Request) {
	var dialer net.Dialer
	target, err := dialer.DialContext(r.Context(), r.FormValue("network"), r.FormValue("address"))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer func() { _ = target.Close() }()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	defer func() { _ = client.Close() }()
	if _, err := io.WriteString(client, tunnelOpen); err != nil {
		return
	}
	ended := make(chan struct{}, 2)
	relay := func(to io.Writer, from io.Reader) {
		_, _ = io.Copy(to, from) // either side's failure closes both
		ended <- struct{}{}
	}
	go relay(target, buffered.Reader)
	go relay(client, target)
	<-ended
}
