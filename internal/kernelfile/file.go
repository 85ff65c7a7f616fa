package kernelfile

import (
	"bytes"
	"errors"
	"io/fs"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"gleaner.dev/gleaner/pkg/units"
)

// pageSize is the most that the kernel usually returns from one read of such a file.
const pageSize = 4096

// File is opened by its first reading. It is not safe for concurrent use.
type File struct {
	Path string

	fd     int
	isOpen bool
	text   []byte
}

// Read returns the file's content, which is valid until the next call. After a failure, it opens the file anew.
func (f *File) Read() ([]byte, error) {
	if !f.isOpen {
		fd, err := unix.Open(f.Path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			return nil, &fs.PathError{Op: "open", Path: f.Path, Err: err}
		}
		f.fd, f.isOpen = fd, true
	}
	f.text = f.text[:0]
	for {
		size := len(f.text)
		f.text = slices.Grow(f.text, pageSize)
		n, err := ReadAt(f.fd, f.text[size:cap(f.text)], int64(size))
		if err != nil {
			f.Close()
			return nil, &fs.PathError{Op: "read", Path: f.Path, Err: err}
		}
		if n == 0 {
			return f.text, nil
		}
		f.text = f.text[:size+n]
	}
}

// Close leaves the file usable.
func (f *File) Close() {
	if f.isOpen {
		_ = unix.Close(f.fd) // Nothing was written through it.
		f.isOpen = false
	}
}

// ReadAt is pread(2), made again if a signal interrupts it.
func ReadAt(fd int, buffer []byte, offset int64) (int, error) {
	for {
		n, err := pread(fd, buffer, offset)
		if !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}

// Value returns the rest of the first line that starts with key, without the spaces around it.
func Value(text []byte, key string) (value []byte, found bool) {
	for line := range bytes.Lines(text) {
		if rest, ok := bytes.CutPrefix(line, []byte(key)); ok {
			return bytes.TrimSpace(rest), true
		}
	}
	return nil, false
}

// Amount returns that of a line of /proc/meminfo, such as "Dirty:  12 kB".
func Amount(text []byte, key string) (amount units.Bytes, found bool) {
	value, _ := Value(text, key)
	kib, err := strconv.ParseUint(string(bytes.TrimSuffix(value, []byte(" kB"))), 10, 64)
	return units.Bytes(kib) * units.KiB, err == nil
}
