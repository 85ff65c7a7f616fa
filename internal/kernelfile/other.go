//go:build !linux || !(amd64 || arm64)

package kernelfile

import "golang.org/x/sys/unix"

func pread(fd int, buffer []byte, offset int64) (int, error) { return unix.Pread(fd, buffer, offset) }

// Poll is read(2) for a descriptor that does not block, such as an eventfd.
func Poll(fd int, buffer []byte) (int, error) { return unix.Read(fd, buffer) }
