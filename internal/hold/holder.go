package hold

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// ErrLocked means that another process holds the node's lock.
var ErrLocked = errors.New("another Gleaner agent is acting on this node")

var errObserving = errors.New("the agent only observes")

const lockPoll = 100 * time.Millisecond

// Holder is the right to change a node. Each part may use it from a goroutine of its own, but a part's
// records and values are not safe for concurrent use.
type Holder struct {
	dir  string
	tree *cgroups.Tree
	log  *slog.Logger
	// locks are the locked directories. The kernel unlocks them when the process dies.
	locks []*os.File

	observing atomic.Bool
	cycle     atomic.Int64

	countsMu sync.Mutex
	counts   stats.Writes
}

// Open waits until no other agent acts on the node, or ctx ends. The ledger is in dir, which need not
// exist for a holder that only gives back.
func Open(ctx context.Context, dir string, tree *cgroups.Tree, log *slog.Logger) (*Holder, error) {
	h := &Holder{dir: dir, tree: tree, log: log}
	err := h.lock()
	if errors.Is(err, ErrLocked) {
		log.Info("another agent is acting on this node; waiting for it to leave")
		// When ctx ends, the last attempt's error says more than its own.
		_ = wait.PollUntilContextCancel(ctx, lockPoll, false, func(context.Context) (bool, error) {
			err = h.lock()
			return !errors.Is(err, ErrLocked), nil
		})
	}
	return h, err
}

// lock also locks kubepods, which stops an agent that was given another state directory. Locking the
// directories themselves needs no space on a disk, and leaves no file behind.
func (h *Holder) lock() error {
	for _, dir := range []string{h.dir, h.tree.QoS(corev1.PodQOSGuaranteed).Dir()} {
		file, err := os.Open(dir)
		if dir == h.dir && errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err == nil {
			h.locks = append(h.locks, file)
			err = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		}
		if errors.Is(err, unix.EWOULDBLOCK) {
			err = ErrLocked
		}
		if err != nil {
			h.Close()
			return fmt.Errorf("lock %s: %w", dir, err)
		}
	}
	return nil
}

// Close lets go of the node as it is.
func (h *Holder) Close() {
	for _, file := range h.locks {
		_ = file.Close() // It was opened for reading only.
	}
	h.locks = nil
}

// Advance starts a tick. While the holder observes, every value that it is asked to hold is given back.
func (h *Holder) Advance(observing bool) {
	h.cycle.Add(1)
	h.observing.Store(observing)
}

// Holding is false while the holder only observes.
func (h *Holder) Holding() bool { return !h.observing.Load() }

// Kill ends every process in a cgroup, unless the holder only observes.
func (h *Holder) Kill(group *cgroups.Group) error {
	if !h.Holding() {
		return errObserving
	}
	h.count(&h.counts.CgroupWrites)
	return group.Kill()
}

// Reclaim has the kernel drop some of a cgroup's cache, unless the holder only observes. It blocks meanwhile.
func (h *Holder) Reclaim(group *cgroups.Group, amount units.Bytes) error {
	if !h.Holding() {
		return errObserving
	}
	h.count(&h.counts.CgroupWrites)
	return group.Reclaim(amount)
}

// PrepareDisk has the kernel count and limit pods' use of a disk, unless the holder only observes. That can
// block, so done is called from another goroutine. A disk that cannot be prepared shows when it is to be limited.
func (h *Holder) PrepareDisk(device cgroups.Device, done func()) (begun bool) {
	if !h.Holding() {
		return false
	}
	go func(kubepods *cgroups.Group) {
		_ = kubepods.PrepareDisk(device)
		kubepods.Close()
		done()
	}(h.tree.QoS(corev1.PodQOSGuaranteed))
	return true
}

// Counts returns what has been written so far.
func (h *Holder) Counts() stats.Writes {
	h.countsMu.Lock()
	defer h.countsMu.Unlock()
	return h.counts
}

// count adds one to a field of counts.
func (h *Holder) count(field *int64) {
	h.countsMu.Lock()
	defer h.countsMu.Unlock()
	*field++
}

// UnlessGone drops the error of a cgroup that was removed meanwhile, as cgroups are all the time.
func UnlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
