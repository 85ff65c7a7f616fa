package hold

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/cgroups"
)

const (
	podPrefix, suffix = "pod-", ".json"
	copyAttribute     = "user.gleaner.ledger"
	// maxCopy is the kernel's limit on an attribute.
	maxCopy = 64 << 10
)

// Ledger is one part's share of the ledger, whose record of a pod is an R. Each part has a folder of
// its own, which an agent that does not know the part passes over. CPU's is "", the directory itself.
type Ledger[R any] struct {
	Holder *Holder
	Folder string
}

// New returns an empty record for a pod, by the id of its cgroup.
func (l Ledger[R]) New(id string, group *cgroups.Group) *Record[R] {
	return l.record(podPrefix+url.PathEscape(id), group)
}

func (l Ledger[R]) record(file string, group *cgroups.Group) *Record[R] {
	r := &Record[R]{}
	r.entry = entry{
		holder: l.Holder, group: group, inFolder: l.Folder != "", encode: func() ([]byte, error) { return encode(r.Data) },
		path: filepath.Join(l.Holder.dir, l.Folder, file+suffix), attribute: strings.TrimSuffix(copyAttribute+"."+l.Folder, "."),
	}
	return r
}

// Load returns the records that an earlier agent left for these cgroups of pods, by their ids. It
// removes those of pods whose cgroups have gone.
func (l Ledger[R]) Load(groups map[string]*cgroups.Group) (map[string]*Record[R], error) {
	dir := filepath.Join(l.Holder.dir, l.Folder)
	files, err := os.ReadDir(dir)
	if UnlessGone(err) != nil {
		return nil, fmt.Errorf("read the ledger: %w", err)
	}
	_ = os.Remove(filepath.Join(dir, scratchFile)) // A write that was cut short. The next one replaces it anyway.
	records := map[string]*Record[R]{}
	for id, group := range groups {
		records[id] = l.New(id, group)
	}
	for _, file := range files {
		name, isPod := strings.CutPrefix(file.Name(), podPrefix)
		name, isRecord := strings.CutSuffix(name, suffix)
		if id, err := url.PathUnescape(name); isPod && isRecord && err == nil && groups[id] == nil {
			records[id] = l.New(id, nil)
		}
	}
	copies, buffer := 0, make([]byte, maxCopy)
	for _, r := range records {
		if recovered, err := r.load(buffer); err != nil {
			return nil, err
		} else if recovered {
			copies++
		}
	}
	if copies > 0 {
		l.Holder.log.Warn("some pods are held back but not in the ledger's files; using the copies on their cgroups", "pods", copies, "dir", dir)
	}
	maps.DeleteFunc(records, func(_ string, r *Record[R]) bool {
		if r.group == nil {
			_ = r.Drop() // It is of no use, and does no harm. The next agent tries again.
		}
		return r.group == nil || !r.Exists()
	})
	return records, nil
}

// LoadNode returns the one record that is about no pod. Its copy is on kubepods.
func (l Ledger[R]) LoadNode(name string) (*Record[R], error) {
	r := l.record(name, l.Holder.tree.QoS(corev1.PodQOSGuaranteed))
	_, err := r.load(make([]byte, maxCopy))
	return r, err
}

// KeepsCopies reports whether records can have copies on this node.
func (h *Holder) KeepsCopies() bool {
	_, err := unix.Getxattr(h.tree.QoS(corev1.PodQOSGuaranteed).Dir(), copyAttribute, nil)
	return h.tree.Writable() && !errors.Is(err, errors.ErrUnsupported)
}
