package sim

import (
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"gleaner.dev/gleaner/pkg/units"
)

// sample is how much memory each measurement holds at a time.
const sample = units.GiB

// stopwatch adds up the time of one kind of work on samples.
type stopwatch struct {
	took    time.Duration
	samples int
}

func (s *stopwatch) time(b *testing.B, work func() error) {
	began := time.Now()
	if err := work(); err != nil {
		b.Fatal(err)
	}
	s.took += time.Since(began)
	s.samples++
}

func (s *stopwatch) report(b *testing.B, what string) {
	b.ReportMetric(float64(s.samples)*float64(sample/units.MiB)/s.took.Seconds(), what+"-MiB/s")
}

// BenchmarkHeap measures faultRate and exitRate. To unmap memory is the work that an exit does.
func BenchmarkHeap(b *testing.B) {
	var fault, free stopwatch
	for b.Loop() {
		heap, err := unix.Mmap(-1, 0, int(sample), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
		if err != nil {
			b.Fatal(err)
		}
		_ = unix.Madvise(heap, unix.MADV_NOHUGEPAGE) // It fails on a kernel that has no huge pages.
		fault.time(b, func() error {
			for at := 0; at < len(heap); at += os.Getpagesize() {
				heap[at] = 1
			}
			return nil
		})
		free.time(b, func() error { return unix.Munmap(heap) })
	}
	fault.report(b, "fault")
	free.report(b, "free")
}

// BenchmarkTmpfs measures unmountRate.
func BenchmarkTmpfs(b *testing.B) {
	var free stopwatch
	for b.Loop() {
		file, err := unix.MemfdCreate("sample", 0)
		if err == nil {
			err = unix.Fallocate(file, 0, 0, int64(sample))
		}
		if err != nil {
			b.Fatal(err)
		}
		free.time(b, func() error { return unix.Close(file) })
	}
	free.report(b, "free")
}

// BenchmarkCache measures readRate. The file is sparse, so that no disk holds the reader up.
func BenchmarkCache(b *testing.B) {
	var read stopwatch
	name := filepath.Join(b.TempDir(), "sparse")
	for b.Loop() {
		file, err := os.Create(name)
		if err == nil {
			err = file.Truncate(int64(sample))
		}
		if err != nil {
			b.Fatal(err)
		}
		read.time(b, func() error {
			_, err := io.Copy(io.Discard, file)
			return err
		})
		_ = file.Close() // Nothing was written.
	}
	read.report(b, "read")
}
