package memory

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/prometheus/procfs"
	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/resource/memory/policy"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

// sensor reads the node as a whole.
type sensor struct {
	options  Options
	kubepods *cgroups.Group
	proc     *procfs.FS
	// node is the last Node that was seen.
	node *corev1.Node
}

func (s *sensor) read() (policy.Node, error) {
	if s.node = cmp.Or(s.options.Node(), s.node); s.node == nil || s.node.Status.Allocatable.Memory().Value() <= 0 {
		return policy.Node{}, errors.New("the Node shows no allocatable memory")
	}
	pods, useErr := s.kubepods.MemoryUse()
	limit, limitErr := s.kubepods.MemoryLimit()
	if err := cmp.Or(useErr, limitErr); err != nil {
		return policy.Node{}, fmt.Errorf("%w; is the kernel's memory controller switched on?", err)
	}
	total, available, used, err := s.machine()
	if err != nil {
		return policy.Node{}, err
	}
	allocatable := units.Bytes(s.node.Status.Allocatable.Memory().Value())
	// The Node does not show the kubelet's hard eviction threshold. But that, and huge pages, are all that
	// it takes out of allocatable and leaves in the limit of kubepods.
	threshold := max(min(limit, total)-allocatable-hugePages(s.node), 0)
	return policy.Node{
		CPUs: s.node.Status.Capacity.Cpu().Value(), Allocatable: min(allocatable, limit), Pods: pods,
		Available: available - threshold, Unused: total - used - threshold,
	}, nil
}

// machine returns the machine's memory, what the kernel calls available, and what the kubelet calls used.
func (s *sensor) machine() (total, available, used units.Bytes, err error) {
	if s.proc == nil {
		proc, err := procfs.NewFS(s.options.ProcMount)
		if err != nil {
			return 0, 0, 0, err
		}
		s.proc = &proc
	}
	info, err := s.proc.Meminfo()
	if err != nil {
		return 0, 0, 0, err
	}
	sum := func(lines ...*uint64) (sum units.Bytes) {
		for _, kib := range lines {
			if kib == nil {
				err = fmt.Errorf("%s/meminfo lacks lines that every kernel has", s.options.ProcMount)
				return 0
			}
			sum += units.Bytes(*kib) * units.KiB
		}
		return sum
	}
	total, available, used = sum(info.MemTotal), sum(info.MemAvailable), sum(info.ActiveAnon, info.InactiveAnon, info.Unevictable, info.ActiveFile)
	return total, available, used, err
}

func hugePages(node *corev1.Node) (sum units.Bytes) {
	for name, amount := range node.Status.Capacity {
		if strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) {
			sum += units.Bytes(amount.Value())
		}
	}
	return sum
}
