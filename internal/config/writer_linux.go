package config

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"
)

// beingWritten reports whether a process has the file open for writing: the kernel grants no read
// lease on such a file. Where there are no leases, it says no.
func beingWritten(path string) bool {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(fd) }() // This ends the lease.
	var system unix.Statfs_t
	// A network file system also refuses a lease for reasons of its own.
	if unix.Fstatfs(fd, &system) != nil || slices.Contains(networkSystems, uint32(system.Type)) {
		return false
	}
	_, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)
	return errors.Is(err, unix.EAGAIN)
}

var networkSystems = []uint32{unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC}
