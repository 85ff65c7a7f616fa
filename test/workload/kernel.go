//go:build linux

package main

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
)

// fillSockets sends so many MiB that nobody reads. The sockets stay open until the process ends.
func fillSockets(size int) error {
	message := make([]byte, 32<<10)
	for left := size * mib; left > 0; {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK, 0)
		if err != nil {
			return err
		}
		for _, socket := range pair {
			_ = unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_SNDBUF, 4*mib) // The kernel gives what it allows.
			for left > 0 {
				sent, err := unix.Write(socket, message)
				if errors.Is(err, unix.EAGAIN) {
					break
				} else if err != nil && !errors.Is(err, unix.EINTR) {
					return err
				}
				left -= max(sent, 0)
			}
		}
	}
	return nil
}

// lookUpNames fills about so many MiB of the kernel's cache with names that a folder does not have.
func lookUpNames(dir string, size int) error {
	// The kernel keeps a name of this length in 256 bytes, beside a dentry of 192.
	const bytesPerName = 448
	prefix := dir + "/" + strings.Repeat("x", 200)
	for i := range size * mib / bytesPerName {
		if err := unix.Access(fmt.Sprint(prefix, i), unix.F_OK); !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("look up a name in %s: %w", dir, err)
		}
	}
	return nil
}
