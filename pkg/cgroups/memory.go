package cgroups

import (
	"bytes"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/units"
)

// MemoryUse is the memory of a group and its descendants. Anon, Shmem, Kernel and Cache add up to all of it.
type MemoryUse struct {
	// Anon is the processes' own. Shmem is tmpfs files and shared memory, which can outlive them.
	Anon, Shmem units.Bytes
	// Kernel is whatever else cannot be dropped, such as socket buffers and page tables.
	Kernel units.Bytes
	// Cache is what the kernel can drop, and Active the part of it that the kubelet counts as used.
	Cache, Active units.Bytes
	// Mapped is the part of Cache and Shmem that is in some process's address space.
	Mapped units.Bytes
	// Refaulted counts the cache that was dropped, and then had to be read again. It only grows.
	Refaulted units.Bytes
}

// Held returns what the group cannot give back without losing a process or a file.
func (u MemoryUse) Held() units.Bytes { return u.Anon + u.Shmem + u.Kernel }

// Total returns all of it.
func (u MemoryUse) Total() units.Bytes { return u.Held() + u.Cache }

// WorkingSet returns what the kubelet counts as used.
func (u MemoryUse) WorkingSet() units.Bytes { return u.Held() + u.Active }

// MappedCache returns the part of Cache that is mapped, at the least.
func (u MemoryUse) MappedCache() units.Bytes { return min(max(u.Mapped-u.Shmem, 0), u.Cache) }

// Plus returns the sum of two uses.
func (u MemoryUse) Plus(v MemoryUse) MemoryUse {
	return u.combine(v, func(a, b units.Bytes) units.Bytes { return a + b })
}

// Less returns what is left of u without a part of it, which may have been read at another time.
func (u MemoryUse) Less(part MemoryUse) MemoryUse {
	return u.combine(part, func(a, b units.Bytes) units.Bytes { return max(a-b, 0) })
}

func (u MemoryUse) combine(v MemoryUse, op func(a, b units.Bytes) units.Bytes) MemoryUse {
	return MemoryUse{
		Anon: op(u.Anon, v.Anon), Shmem: op(u.Shmem, v.Shmem), Kernel: op(u.Kernel, v.Kernel),
		Cache: op(u.Cache, v.Cache), Active: op(u.Active, v.Active), Mapped: op(u.Mapped, v.Mapped),
		Refaulted: op(u.Refaulted, v.Refaulted),
	}
}

// Completed counts by exclusion: what a group's total has beyond u is of a kind that cannot be dropped.
func (u MemoryUse) Completed(total units.Bytes) MemoryUse {
	u.Kernel += max(total-u.Total(), 0)
	return u
}

// MemoryTotal reads all that is charged to the group, which is always current.
func (g *Group) MemoryTotal() (units.Bytes, error) {
	return parsed(g, Memory, byVersion(g.tree, "memory.usage_in_bytes", "memory.current"), parseBytes)
}

// MemoryUse reads the kinds of memory that the kernel names: see [MemoryUse.Completed]. For a group with children
// it can be two seconds old. On v1, Kernel includes the dentries and inodes that could be dropped.
func (g *Group) MemoryUse() (MemoryUse, error) {
	use, err := parsed(g, Memory, "memory.stat", func(text []byte) (MemoryUse, error) {
		return parseMemoryStat(text, []byte(byVersion(g.tree, "total_", "")))
	})
	if err != nil || g.tree.Version == V2 {
		return use, err
	}
	use.Kernel, err = parsed(g, Memory, "memory.kmem.usage_in_bytes", parseBytes)
	if errors.Is(err, fs.ErrNotExist) { // The kernel was built without that count.
		return use, nil
	}
	return use, err
}

// parseMemoryStat reads the lines that start with prefix.
func parseMemoryStat(text, prefix []byte) (MemoryUse, error) {
	var u MemoryUse
	var anon, inactive, slab, kernel, socket, refaults units.Bytes
	found := false
	for line := range bytes.Lines(text) {
		line, ours := bytes.CutPrefix(line, prefix)
		if !ours {
			continue
		}
		key, value, _ := bytes.Cut(line, []byte(" "))
		var sum *units.Bytes
		switch string(key) {
		case "active_anon", "inactive_anon", "unevictable": // Shmem is on these lists too.
			sum = &anon
		case "shmem":
			sum = &u.Shmem
		case "kernel": // From Linux 5.18.
			sum = &kernel
		case "sock":
			sum = &socket
		case "workingset_refault_file":
			sum = &refaults
		case "active_file":
			sum = &u.Active
		case "inactive_file":
			sum, found = &inactive, true
		case "slab_reclaimable":
			sum = &slab
		case "file_mapped", "mapped_file":
			sum = &u.Mapped
		default:
			continue
		}
		amount, err := parseBytes(bytes.TrimSpace(value))
		if err != nil {
			return MemoryUse{}, err
		}
		*sum += amount
	}
	if !found {
		return MemoryUse{}, errors.New("no line for inactive_file")
	}
	u.Anon = max(anon-u.Shmem, 0)
	u.Kernel = max(kernel-slab, 0) + socket
	u.Active += slab
	u.Cache = u.Active + inactive
	u.Refaulted = refaults * units.Bytes(os.Getpagesize())
	return u, nil
}

// parseBytes takes "max", and the huge number that v1 shows in its place, for no limit.
func parseBytes(text []byte) (units.Bytes, error) {
	n, err := parseCount(text)
	if string(text) == "max" || n > math.MaxInt64/2 {
		return units.NoLimit, nil
	}
	return units.Bytes(n), err
}

// MemoryLimit reads the limit at which the kernel kills.
func (g *Group) MemoryLimit() (units.Bytes, error) {
	return parsed(g, Memory, byVersion(g.tree, "memory.limit_in_bytes", "memory.max"), parseBytes)
}

func (t *Tree) boundName() string { return byVersion(t, "memory.limit_in_bytes", "memory.high") }

// MemoryBound reads the use above which the group must reclaim from itself: memory.high on v2, and on v1 the limit.
func (g *Group) MemoryBound() (units.Bytes, error) {
	return parsed(g, Memory, g.tree.boundName(), parseBytes)
}

// SetMemoryBound blocks while it reclaims what is above the bound. On v1 it fails with EBUSY if it cannot.
func (g *Group) SetMemoryBound(bound units.Bytes) error {
	text := strconv.FormatInt(int64(bound), 10)
	if bound == units.NoLimit {
		text = byVersion(g.tree, "-1", "max")
	}
	return g.write(Memory, g.tree.boundName(), text)
}

// Kill sends SIGKILL to every process in the group and below it. See [Tree.CanKill].
func (g *Group) Kill() error { return g.write(CPU, "cgroup.kill", "1") }

// CanKill reports whether this process may use cgroup.kill, which v2 has from Linux 5.14.
func (t *Tree) CanKill() bool {
	return unix.Access(filepath.Join(t.QoS(corev1.PodQOSGuaranteed).Dir(), "cgroup.kill"), unix.W_OK) == nil
}

// Twin returns another handle on the same cgroup, such as for another goroutine.
func (g *Group) Twin() *Group { return g.tree.group(g.path) }
