package ledger

import (
	"errors"
	"fmt"
	"io/fs"

	"golang.org/x/sys/unix"

	"gleaner.dev/gleaner/pkg/cgroups"
)

// Each record has a copy in an extended attribute of the cgroup that it is about. The copy ends with
// that cgroup, and proves that it was Gleaner that changed it, whatever has become of the state
// directory. Cgroups take such attributes from Linux 5.7.
const (
	copyAttribute = "user.gleaner.ledger"
	// maxCopy is the kernel's limit on an attribute.
	maxCopy = 64 << 10
)

// KeepsCopies reports whether the kernel has extended attributes on a group.
func KeepsCopies(group *cgroups.Group) bool {
	_, err := unix.Getxattr(group.Dir(), copyAttribute, nil)
	return !errors.Is(err, errors.ErrUnsupported)
}

// SaveCopy attaches a record to its cgroup. Where that fails the file stands alone, and no older copy stays.
func SaveCopy[T *Pod | Corrections](group *cgroups.Group, record T) {
	text, err := encode(record)
	if err != nil || unix.Setxattr(group.Dir(), copyAttribute, text, 0) != nil {
		RemoveCopy(group)
	}
}

// RemoveCopy takes a record off its cgroup.
func RemoveCopy(group *cgroups.Group) {
	_ = unix.Removexattr(group.Dir(), copyAttribute) // There may be none, or no cgroup.
}

// Recover adds the records whose files are damaged or gone, from their copies, and returns how many.
// It notes in Partial the pods that have only a file, or only a copy.
func (c *Contents) Recover(tree *cgroups.Tree, kubepods *cgroups.Group) (int, error) {
	refs, _ := tree.Pods() // Whoever acts on the pods lists them again, and reports a failure.
	recovered, buffer := 0, make([]byte, maxCopy)
	c.Partial = map[string]bool{}
	for _, ref := range refs {
		pod, err := readCopy(tree.Pod(ref), buffer, decodePod)
		if errors.Is(err, ErrNewerFormat) {
			return recovered, err
		}
		c.Partial[ref.ID] = (c.Pods[ref.ID] == nil) != (pod == nil) && !errors.Is(err, errors.ErrUnsupported)
		if pod != nil && c.Pods[ref.ID] == nil {
			c.Pods[ref.ID] = pod
			delete(c.Damaged, ref.ID)
			recovered++
		}
	}
	if corrections, _ := readCopy(kubepods, buffer, decode[Corrections]); len(corrections) > 0 && len(c.Corrections) == 0 {
		c.Corrections = corrections
	}
	return recovered, nil
}

func readCopy[T *Pod | Corrections](group *cgroups.Group, buffer []byte, decode func([]byte) (T, error)) (T, error) {
	size, err := unix.Getxattr(group.Dir(), copyAttribute, buffer)
	if err != nil {
		return nil, &fs.PathError{Op: "getxattr", Path: group.Dir(), Err: err}
	}
	record, err := decode(buffer[:size])
	if err != nil {
		return nil, fmt.Errorf("%s of %s: %w", copyAttribute, group.Dir(), err)
	}
	return record, nil
}
