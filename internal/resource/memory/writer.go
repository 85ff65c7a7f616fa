package memory

import (
	"errors"
	"sync"

	"golang.org/x/sys/unix"

	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

// reclaimStep is how much one write reclaims. In one long write a pod could refill as fast as it
// loses, and a later value would have to wait.
const reclaimStep = 16 * units.MiB

var errWriting = errors.New("its memory bound is still being written")

// boundWriter writes one pod's bound. A write that must reclaim blocks, and so runs beside the loop.
type boundWriter struct {
	shared *shared
	group  *cgroups.Group

	mu sync.Mutex
	// want is the latest value, while running is set.
	want    units.Bytes
	running bool
	// missed is set if the last value was not reached, and err says why, unless the pod had merely grown meanwhile.
	missed bool
	err    error
}

// write sets the bound of a pod that uses so much, or begins to.
func (w *boundWriter) write(want, uses units.Bytes) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.want = want
	switch {
	case w.running:
	case want >= uses+reclaimStep || !isBound(want):
		err := w.group.SetMemoryBound(want)
		if !errors.Is(err, unix.EBUSY) {
			return err
		}
		w.missed, w.err = true, nil // The pod has grown past it since it was read.
	default:
		w.running = true
		w.shared.writes.Go(func() { w.run(uses) })
	}
	return nil
}

// run lowers the bound step by step, from what the pod uses, until it has the latest value.
func (w *boundWriter) run(at units.Bytes) {
	for {
		want, _ := w.underWay()
		var err error
		if next := asBound(at - reclaimStep); at > want && next > want {
			at = next
			w.shared.reclaiming.Lock()
			err = w.group.SetMemoryBound(at)
			w.shared.reclaiming.Unlock()
		} else {
			at = want
			err = w.group.SetMemoryBound(at)
		}
		ended := err != nil || at == want
		if ended && w.finish(want, err) {
			return
		}
	}
}

// finish notes how the writing of a value has ended. It returns false if another has come meanwhile.
func (w *boundWriter) finish(written units.Bytes, err error) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.want != written {
		return false
	}
	w.running = false
	w.missed, w.err = err != nil, hold.UnlessGone(err)
	if errors.Is(err, unix.EBUSY) {
		w.err = nil
	}
	return true
}

// underWay returns the value that is being written, if one is.
func (w *boundWriter) underWay() (units.Bytes, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.want, w.running
}

// outcome reports once that a write beside the loop has missed its value.
func (w *boundWriter) outcome() (missed bool, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	missed, w.missed = w.missed, false
	return missed, w.err
}
