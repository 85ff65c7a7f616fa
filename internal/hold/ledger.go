package hold

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/inventory"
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

// New returns an empty record for a pod.
func (l Ledger[R]) New(p *inventory.Pod) *Record[R] {
	return l.record(podPrefix+url.PathEscape(p.ID), p.Group)
}

func (l Ledger[R]) record(file string, group *cgroups.Group) *Record[R] {
	r := &Record[R]{}
	r.entry = entry{
		holder:    l.Holder,
		group:     group,
		inFolder:  l.Folder != "",
		encode:    func() ([]byte, error) { return encode(r.Data) },
		path:      filepath.Join(l.Holder.dir, l.Folder, file+suffix),
		attribute: strings.TrimSuffix(copyAttribute+"."+l.Folder, "."),
	}
	return r
}

// Load returns a record for each of the pods that have cgroups, as an earlier agent left it.
// It removes the records of all other pods.
func (l Ledger[R]) Load(pods []*inventory.Pod) (map[*inventory.Pod]*Record[R], error) {
	dir := filepath.Join(l.Holder.dir, l.Folder)
	files, err := os.ReadDir(dir)
	if UnlessGone(err) != nil {
		return nil, fmt.Errorf("read the ledger: %w", err)
	}
	_ = os.Remove(filepath.Join(dir, scratchFile)) // A write that was cut short. The next one replaces it anyway.
	records := map[*inventory.Pod]*Record[R]{}
	taken := map[string]bool{}
	copies := 0
	buffer := make([]byte, maxCopy)
	for _, p := range pods {
		r := l.New(p)
		recovered, err := r.load(buffer)
		if err != nil {
			return nil, err
		}
		records[p] = r
		taken[r.path] = true
		if recovered {
			copies++
		}
	}
	if copies > 0 {
		l.Holder.log.Warn("some pods are held back but not in the ledger's files; using the copies on their cgroups",
			"pods", copies, "dir", dir)
	}
	for _, file := range files {
		name, isRecord := strings.CutSuffix(file.Name(), suffix)
		r := l.record(name, nil)
		if !isRecord || !strings.HasPrefix(name, podPrefix) || taken[r.path] {
			continue
		}
		if _, err := r.load(nil); err != nil {
			return nil, err
		}
		_ = r.Drop() // It is of no use, and does no harm. The next agent tries again.
	}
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

// CountHeld counts the pods that have a record's copy, or are in the idle class. It only reads.
func CountHeld(tree *cgroups.Tree) (held int, err error) {
	refs, err := tree.Pods()
	names := make([]byte, maxCopy)
	for _, ref := range refs {
		group := tree.Pod(ref)
		idle, _ := group.Idle() // The kernel may have no such class, and no attributes.
		n, _ := unix.Listxattr(group.Dir(), names)
		group.Close()
		if idle || bytes.Contains(names[:max(n, 0)], []byte(copyAttribute)) {
			held++
		}
	}
	return held, err
}
