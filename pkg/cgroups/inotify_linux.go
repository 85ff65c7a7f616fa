package cgroups

import (
	"encoding/binary"
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"gleaner.dev/gleaner/internal/kernelfile"
)

// writeQueue is an inotify instance that is polled, and never waited for.
type writeQueue struct {
	fd  int
	buf [4096]byte
}

func newWriteQueue() (*writeQueue, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, os.NewSyscallError("inotify_init1", err)
	}
	return &writeQueue{fd: fd}, nil
}

func (q *writeQueue) add(dir string) (watchID, error) {
	id, err := unix.InotifyAddWatch(q.fd, dir, unix.IN_MODIFY|unix.IN_ONLYDIR)
	return watchID(id), err
}

func (q *writeQueue) remove(id watchID) {
	_, _ = unix.InotifyRmWatch(q.fd, uint32(id)) // The watch may have gone with the directory.
}

func (q *writeQueue) close() { _ = unix.Close(q.fd) } // Nothing was written through it.

// drain reports each directory that was written in, or whose watch has ended. It returns false if
// some may be missing. A writer that never pauses cannot keep it for long.
func (q *writeQueue) drain(report func(id watchID, ended bool)) (complete bool) {
	const mostReads = 256 // Enough for the kernel's default queue of 16,384 events.
	complete = true
	for range mostReads {
		n, err := kernelfile.Poll(q.fd, q.buf[:])
		if err != nil {
			return complete && errors.Is(err, unix.EAGAIN)
		}
		// An event is a watch, a mask, a cookie and the length of the name that follows, of 4 bytes each.
		for rest := q.buf[:n]; len(rest) >= unix.SizeofInotifyEvent; {
			id, mask := watchID(binary.NativeEndian.Uint32(rest)), binary.NativeEndian.Uint32(rest[4:])
			complete = complete && mask&unix.IN_Q_OVERFLOW == 0
			report(id, mask&unix.IN_IGNORED != 0)
			rest = rest[unix.SizeofInotifyEvent+binary.NativeEndian.Uint32(rest[12:]):]
		}
	}
	return false
}
