package policy

import (
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

// unmountWait is how long the kubelet gets to remove the volumes of a pod that has ended.
const unmountWait = 15 * time.Second

// Pinned is the memory that the kills of a pod have not freed, such as the files in a tmpfs. It goes only with the pod.
// The zero value is that of a pod that was never killed.
type Pinned struct {
	// Amount is for the caller to lower when the pod holds less.
	Amount units.Bytes
	// since is the time of the first kill that left any.
	since time.Time
}

// Kill takes in a kill of the pod, which has so much shared memory.
func (p *Pinned) Kill(now time.Time, shmem units.Bytes) {
	if p.Amount < Negligible {
		p.since = now
	}
	p.Amount = max(p.Amount, shmem)
}

// Awaited reports whether the kubelet may yet remove the pod, and so free the memory.
func (p Pinned) Awaited(now time.Time) bool { return now.Sub(p.since) < unmountWait }

// Stuck reports whether there is memory that will not be freed unless the pod is evicted.
func (p Pinned) Stuck(now time.Time) bool { return p.Amount >= Negligible && !p.Awaited(now) }
