//go:build linux && (amd64 || arm64)

package kernelfile

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

func pread(fd int, buffer []byte, offset int64) (int, error) {
	return rawRead(unix.SYS_PREAD64, fd, buffer, offset)
}

// Poll is read(2) for a descriptor that does not block, such as an eventfd.
func Poll(fd int, buffer []byte) (int, error) { return rawRead(unix.SYS_READ, fd, buffer, 0) }

func rawRead(call uintptr, fd int, buffer []byte, offset int64) (int, error) {
	start := unsafe.Pointer(unsafe.SliceData(buffer))
	n, _, errno := unix.RawSyscall6(call, uintptr(fd), uintptr(start), uintptr(len(buffer)), uintptr(offset), 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
