package cgroups

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
)

// IdleWeighsZero reports whether an idle cgroup shows a weight of 0, which is outside the weights'
// range. Kernels with cgroup v2 do so until about 6.12, but vendors mix versions. So it asks the
// kernel, with an empty cgroup of its own that it removes again.
func (t *Tree) IdleWeighsZero() (zero bool, err error) {
	if t.Version == V1 {
		return false, nil
	}
	probe := t.group(filepath.Join(t.QoS(corev1.PodQOSBestEffort).path, "gleaner-probe"))
	if err := os.Mkdir(probe.dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return false, err
	}
	defer func() {
		probe.Close()
		err = errors.Join(err, os.Remove(probe.dir))
	}()
	if err := probe.SetIdle(true); err != nil {
		return false, err
	}
	weight, err := probe.Weight()
	return weight == 0, err
}
