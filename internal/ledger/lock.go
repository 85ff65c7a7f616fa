package ledger

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// ErrLocked means that another process holds the lock.
var ErrLocked = errors.New("another Gleaner agent is acting on this node")

// Lock is the right to act on a node. The kernel drops it when its process dies.
type Lock []*os.File

// TryLock locks all the directories or none. Locking the directories themselves needs no space on
// a disk and leaves no file behind.
func TryLock(dirs ...string) (Lock, error) {
	var lock Lock
	for _, dir := range dirs {
		file, err := os.Open(dir)
		if err == nil {
			lock = append(lock, file)
			err = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		}
		if errors.Is(err, unix.EWOULDBLOCK) {
			err = ErrLocked
		}
		if err != nil {
			lock.Unlock()
			return nil, fmt.Errorf("lock %s: %w", dir, err)
		}
	}
	return lock, nil
}

// Unlock gives the lock up.
func (l Lock) Unlock() {
	for _, file := range l {
		_ = file.Close() // It was opened for reading only.
	}
}
