//go:build linux

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"gleaner.dev/gleaner/test/workload/report"
)

const mib = 1 << 20

func memoryCommand(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("memory", flag.ExitOnError)
	first := flags.Int("hold", 0, "MiB to fault in before listening")
	spin := flags.Bool("spin", false, "also burn one CPU")
	huge := flags.Bool("huge", false, "fault in huge pages")
	lasts := flags.Duration("for", 0, "end so long after that, as a Job does")
	if err := flags.Parse(args); err != nil {
		return err
	}
	runtime.GOMAXPROCS(runtime.NumCPU() + 2)
	// Whatever the node's default: under emulation a huge page is cleared at full speed, while all else crawls.
	held := heap{advice: unix.MADV_NOHUGEPAGE}
	if *huge {
		held.advice = unix.MADV_HUGEPAGE
	}
	if err := held.resize(*first, 0); err != nil {
		return err
	}
	if *lasts > 0 {
		select {
		case <-time.After(*lasts):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if *spin {
		go func() {
			for ctx.Err() == nil {
				burn(10 * time.Millisecond)
			}
		}()
	}
	return takeOrders(ctx, &held)
}

func takeOrders(ctx context.Context, held *heap) error {
	mux := http.NewServeMux()
	for name, do := range map[string]func(file string, size, n int) error{
		"hold":    func(_ string, size, rate int) error { return held.resize(size, rate) },
		"read":    func(file string, size, times int) error { return readFile(file, size, times, 0) },
		"sockets": func(_ string, size, _ int) error { return fillSockets(size) },
		"names":   func(dir string, size, _ int) error { return lookUpNames(dir, size) },
		"write":   func(file string, size, _ int) error { return writeFile(file, size) },
		"stream": func(file string, size, rate int) error {
			go func() {
				for ctx.Err() == nil && readFile(file, size, 1, rate) == nil {
				}
			}()
			return readFile(file, 0, 0, 0)
		},
	} {
		mux.HandleFunc("POST /"+name+"/{size}/{n}", func(w http.ResponseWriter, r *http.Request) {
			size, sizeErr := strconv.Atoi(r.PathValue("size"))
			n, err := strconv.Atoi(r.PathValue("n"))
			err = errors.Join(sizeErr, err)
			if err == nil {
				err = do(r.FormValue("file"), size, n)
			}
			if err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
			}
		})
	}
	server := &http.Server{Addr: fmt.Sprintf(":%d", report.MemoryPort), Handler: mux, ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.ListenAndServe(); ctx.Err() == nil {
		return err
	}
	return nil
}

// heap is anonymous memory outside Go's own, a MiB at a time.
type heap struct {
	mu     sync.Mutex
	chunks [][]byte
	advice int
}

// resize grows by so many MiB a second or, at a rate of 0, as fast as all CPUs can fault.
func (h *heap) resize(size, rate int) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	for ; len(h.chunks) > size; h.chunks = h.chunks[:len(h.chunks)-1] {
		if err := unix.Munmap(h.chunks[len(h.chunks)-1]); err != nil {
			return err
		}
	}
	from := len(h.chunks)
	for len(h.chunks) < size {
		chunk, err := unix.Mmap(-1, 0, mib, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
		if err != nil {
			return err
		}
		_ = unix.Madvise(chunk, h.advice) // It fails on a kernel without huge pages.
		h.chunks = append(h.chunks, chunk)
	}
	fresh, start, page := h.chunks[from:], time.Now(), os.Getpagesize()
	var next atomic.Int64
	var threads sync.WaitGroup
	for range runtime.NumCPU() {
		threads.Go(func() {
			for i := int(next.Add(1)) - 1; i < len(fresh); i = int(next.Add(1)) - 1 {
				if rate > 0 {
					sleepUntil(start.Add(time.Duration(i) * time.Second / time.Duration(rate)))
				}
				for at := 0; at < mib; at += page {
					fresh[i][at] = 1
				}
			}
		})
	}
	threads.Wait()
	return nil
}

// readFile reads the first MiB of a file some times, at so many a second or, at 0, flat out. What is missing
// becomes a hole, which takes page cache and no disk.
func readFile(path string, size, times, rate int) error {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err == nil && info.Size() < int64(size)*mib {
		if err := file.Truncate(int64(size) * mib); err != nil {
			return err
		}
	}
	buffer := make([]byte, mib)
	start := time.Now()
	for i := range size * times {
		if rate > 0 {
			sleepUntil(start.Add(time.Duration(i) * time.Second / time.Duration(rate)))
		}
		if _, err := file.ReadAt(buffer, int64(i%size)*mib); err != nil {
			return err
		}
	}
	return nil
}

// writeFile leaves none of the file in the page cache, unless that is its only home.
func writeFile(path string, size int) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	zeros, err := os.Open("/dev/zero")
	if err == nil {
		_, err = io.CopyN(file, zeros, int64(size)*mib)
		err = errors.Join(err, zeros.Close(), file.Sync(), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED))
	}
	return errors.Join(err, file.Close())
}
