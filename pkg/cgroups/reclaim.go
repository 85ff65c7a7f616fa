package cgroups

import (
	"bytes"
	"errors"
	"strconv"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/units"
)

func (t *Tree) reclaimName() string { return byVersion(t, "memory.force_empty", "memory.reclaim") }

// CanReclaim reports whether this process may use [Group.Reclaim], and the kernel counts [MemoryUse.Refaulted].
// Cgroup v2 has both from Linux 5.19, and v1 from about 6.0.
func (t *Tree) CanReclaim() bool {
	kubepods := t.QoS(corev1.PodQOSGuaranteed)
	defer kubepods.Close()
	countsRefaults, _ := parsed(kubepods, Memory, "memory.stat", func(text []byte) (bool, error) {
		return bytes.Contains(text, []byte("workingset_refault_file ")), nil
	}) // Without the controller there is no such line either.
	return countsRefaults && unix.Access(kubepods.file(Memory, t.reclaimName()), unix.W_OK) == nil
}

// Root returns the cgroup that is mounted, which on a node is the whole machine's. On v1 it cannot reclaim.
func (t *Tree) Root() *Group { return t.group("") }

// Reclaim has the kernel drop about so much of the group's least recently used cache, or all that it can.
// It blocks meanwhile, and changes no setting.
func (g *Group) Reclaim(amount units.Bytes) error {
	if g.tree.Version == V1 {
		return g.emptyInPart(amount)
	}
	err := g.write(Memory, g.tree.reclaimName(), strconv.FormatInt(int64(amount), 10))
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) { // It dropped less.
		return nil
	}
	return err
}
