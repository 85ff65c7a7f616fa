package memory

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/kernelfile"
	"gleaner.dev/gleaner/internal/resource/memory/policy"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

// sensor reads the node as a whole.
type sensor struct {
	options  Options
	kubepods *cgroups.Group
	meminfo  kernelfile.File
	// node is the last Node that was seen.
	node      *corev1.Node
	estimator policy.Estimator
	// v1 is set on that version of cgroups. droppable is then the share of pods' kernel memory that is cache.
	v1        bool
	droppable units.Percent
	hasSwap   bool
}

func newSensor(o Options, tree *cgroups.Tree) sensor {
	return sensor{
		options:  o,
		kubepods: tree.QoS(corev1.PodQOSGuaranteed),
		meminfo:  kernelfile.File{Path: filepath.Join(o.ProcMount, "meminfo")},
		v1:       tree.Version == cgroups.V1,
	}
}

func (s *sensor) close() {
	s.kubepods.Close()
	s.meminfo.Close()
}

func (s *sensor) read(now time.Time) (policy.Node, error) {
	s.node = cmp.Or(s.options.Node(), s.node)
	if s.node == nil || s.node.Status.Allocatable.Memory().Value() <= 0 {
		return policy.Node{}, errors.New("the Node shows no allocatable memory")
	}
	stat, useErr := s.kubepods.MemoryUse()
	total, totalErr := s.kubepods.MemoryTotal()
	limit, limitErr := s.kubepods.MemoryLimit()
	if err := cmp.Or(useErr, totalErr, limitErr); err != nil {
		return policy.Node{}, fmt.Errorf("%w; is the kernel's memory controller switched on?", err)
	}
	m, err := s.machine()
	if err != nil {
		return policy.Node{}, err
	}
	allocatable := units.Bytes(s.node.Status.Allocatable.Memory().Value())
	// The Node does not show the kubelet's hard eviction threshold. But that, and huge pages, are all that
	// it takes out of allocatable and leaves in the limit of kubepods.
	threshold := max(min(limit, m.total)-allocatable-hugePages(s.node), 0)
	allocatable = min(allocatable, limit)
	pods := s.estimator.Next(policy.Sample{Time: now, Stat: stat, Total: total, Machine: m.use}, allocatable/128)
	node := policy.Node{
		CPUs: s.node.Status.Capacity.Cpu().Value(), Allocatable: allocatable,
		Available: m.available - threshold, Unused: m.total - m.use.Anon - m.use.Active - threshold,
	}
	s.hasSwap = m.swap > 0
	if s.v1 {
		// v1 does not say how much of its kernel memory can be dropped. All that the machine could not drop may be the pods'.
		s.droppable = 100 * units.Percent(max(stat.Kernel-m.use.Kernel, 0)) / units.Percent(max(stat.Kernel, 1))
	} else {
		node.DaemonCache = max(m.use.Active-pods.Active, 0)
	}
	node.All = s.withDroppable(pods, stat.Kernel)
	return node, nil
}

// withDroppable moves the share of a group's kernel memory that can be dropped to its cache.
// The kubelet counts that as used.
func (s *sensor) withDroppable(use cgroups.MemoryUse, kernel units.Bytes) cgroups.MemoryUse {
	droppable := min(kernel.Share(s.droppable), use.Kernel)
	use.Kernel -= droppable
	use.Cache += droppable
	use.Active += droppable
	return use
}

// machine is from /proc/meminfo. Its anonymous memory includes tmpfs.
type machine struct {
	total, available, swap units.Bytes
	use                    cgroups.MemoryUse
}

func (s *sensor) machine() (machine, error) {
	text, err := s.meminfo.Read()
	if err != nil {
		return machine{}, err
	}
	sum := func(keys ...string) (sum units.Bytes) {
		for _, key := range keys {
			amount, found := kernelfile.Amount(text, key)
			if !found {
				err = fmt.Errorf("%s lacks lines that every kernel has, such as %q", s.meminfo.Path, key)
			}
			sum += amount
		}
		return sum
	}
	m := machine{total: sum("MemTotal:"), available: sum("MemAvailable:"), swap: sum("SwapTotal:")}
	m.use = cgroups.MemoryUse{
		Anon:   sum("Active(anon):", "Inactive(anon):", "Unevictable:"),
		Cache:  sum("Active(file):", "Inactive(file):"),
		Active: sum("Active(file):"),
		Mapped: sum("Mapped:"),
	}
	m.use = m.use.Completed(m.total - sum("MemFree:", "SReclaimable:") - hugePages(s.node))
	return m, err
}

func hugePages(node *corev1.Node) (sum units.Bytes) {
	for name, amount := range node.Status.Capacity {
		if strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) {
			sum += units.Bytes(amount.Value())
		}
	}
	return sum
}
