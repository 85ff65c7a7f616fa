package cgroups

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/units"
)

// Weight is a group's claim against its siblings, in the tree's own unit: cpu.shares on v1, from 2
// to 262144, and cpu.weight on v2, from 1 to 10000.
type Weight int64

// Scale is a way to turn CPU requests into weights.
type Scale int

// The scales in use. On v2 it depends on the library that the kubelet was built with.
const (
	Shares    Scale = iota // v1: 1024 a CPU
	Linear                 // v2, older: 39 for one CPU
	Quadratic              // v2, newer: 100 for one CPU
)

const minShares, maxShares = 2, 262144

// Weight returns the weight for a CPU request. No request gives the lowest weight.
func (s Scale) Weight(request units.Millicores) Weight {
	shares := min(max(int64(request)*1024/int64(units.Core), minShares), maxShares)
	switch {
	case s == Shares:
		return Weight(shares)
	case s == Linear || shares == minShares || shares == maxShares:
		return Weight(1 + (shares-minShares)*9999/(maxShares-minShares))
	default:
		// The parabola, over log2 of shares and log10 of weight, through both ends and both defaults.
		x := math.Log2(float64(shares))
		return Weight(math.Ceil(math.Pow(10, (x-1)*(x+126)/612)))
	}
}

// Scales returns the scales that a kubelet may use on this tree, the most common one first.
func (t *Tree) Scales() []Scale { return byVersion(t, []Scale{Shares}, []Scale{Linear, Quadratic}) }

// DefaultWeight returns the weight of a new cgroup, and of one that has left the idle class.
func (t *Tree) DefaultWeight() Weight { return byVersion[Weight](t, 1024, 100) }

func (t *Tree) weightName() string { return byVersion(t, "cpu.shares", "cpu.weight") }

// WeightFile returns the path of the file that holds the group's weight.
func (g *Group) WeightFile() string { return filepath.Join(g.Dir(), g.tree.weightName()) }

// Weight reads the group's weight. It means nothing while the group is idle.
func (g *Group) Weight() (Weight, error) { return g.memory.weight.or(g, g.readWeight) }

func (g *Group) readWeight() (Weight, error) {
	weight, err := parsed(g, CPU, g.tree.weightName(), parseCount)
	return Weight(weight), err
}

// SetWeight writes the group's weight. The kernel refuses that while the group is idle.
func (g *Group) SetWeight(w Weight) error {
	return g.write(CPU, g.tree.weightName(), strconv.FormatInt(int64(w), 10))
}

// Idle reads whether the group is in the idle class. See [Tree.HasIdle].
func (g *Group) Idle() (bool, error) { return g.memory.idle.or(g, g.readIdle) }

func (g *Group) readIdle() (bool, error) {
	idle, err := parsed(g, CPU, "cpu.idle", parseCount)
	return idle != 0, err
}

// SetIdle moves the group into or out of the idle class. Leaving it sets the default weight, not
// the earlier one.
func (g *Group) SetIdle(idle bool) error {
	if idle {
		g.closeFile(g.tree.weightName()) // It will not be read for a long time.
		return g.write(CPU, "cpu.idle", "1")
	}
	return g.write(CPU, "cpu.idle", "0")
}

// IdleWeighsZero reports whether an idle cgroup shows a weight of 0, which is outside the weights'
// range. Kernels with cgroup v2 do so until about 6.12, but vendors mix versions. So it asks the
// kernel, with an empty cgroup of its own that it removes again. That is right below kubepods: systemd
// passes the cpu controller down from a QoS class only while the class has a pod.
func (t *Tree) IdleWeighsZero() (zero bool, err error) {
	if t.Version == V1 {
		return false, nil
	}
	probe := t.group(filepath.Join(t.QoS(corev1.PodQOSGuaranteed).path, "gleaner-probe"))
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
