package rig

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/test/node"
)

// progressDir is in memory, on the node and in the pod.
const progressDir = "/run/build"

// buildScript unpacks Go and its source, and compiles some packages with it, without end. Like a build agent it keeps
// its last trees, so that they reach the disk.
const buildScript = `cd ` + DiskDir + `; n=0
while :; do
	n=$((n + 1)); tree=$PWD/build$((n % $1)); rm -rf $tree; mkdir -p $tree/tmp
	tar -C $tree -xvf ` + node.Toolchain + ` >>` + progressDir + `/files
	HOME=$tree/tmp TMPDIR=$tree/tmp GOCACHE=$tree/cache $tree/bin/go build -C $tree/src math unicode/... container/list
done`

// Build returns a BE pod that does real work on a disk, through the cache. The node needs [node.Node.LoadToolchain].
func (d *Disk) Build() Spec {
	trees := map[node.Kind]string{node.Namespace: "50", node.Virtual: "10"}[d.r.Kind]
	d.r.Sh(`mkdir -p "$1"; : >"$1"/files`, progressDir)
	s := NewPod("build", "-ec", buildScript, "sh", trees).BE().On(d)
	s.Main().Image, s.Main().Command = node.BuildImage, []string{"sh"}
	return s.mount(progressDir, corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: progressDir}})
}

// Unpacked returns how many files the pod of [Disk.Build] has unpacked so far. It compiles between any two trees.
func (r *Rig) Unpacked() int {
	r.Helper()
	files, err := strconv.Atoi(strings.TrimSpace(r.Sh(`wc -l <"$1"/files`, progressDir)))
	r.Must(err)
	return files
}
