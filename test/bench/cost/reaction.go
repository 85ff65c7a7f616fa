package cost

import (
	"fmt"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

const (
	// singles is how many of the BE pods are born one at a time, after the others.
	singles = 10
	// relabels is how often an HP pod is labelled BE, and then not.
	relabels = 100
	// relabelPause keeps the benchmark's own polling out of the time that it measures.
	relabelPause = 30 * time.Millisecond
)

// Reaction is how long Gleaner takes to write a pod's cpu.idle, timed on the node with inotify.
// Waking the watcher takes time too, so a millisecond or two is within the error.
type Reaction struct {
	// Label runs from just before the PATCH that makes a running pod BE, and Unlabel from the one that undoes it.
	Label   Latency `json:"label"`
	Unlabel Latency `json:"unlabel"`
	// Single is of pods born one at a time, and Burst of pods created together, which fill the CPUs.
	Single Births `json:"single"`
	Burst  Births `json:"burst"`
}

// Births times new BE pods. Gleaner waits for the sandbox's cgroup on purpose, and nothing runs in
// a pod before that: FromSandbox is the agent's part, and FromPod adds the kubelet's and the runtime's.
type Births struct {
	FromPod     Latency `json:"fromPodCgroup"`
	FromSandbox Latency `json:"fromSandboxCgroup"`
}

// reaction fills the node, which must be empty.
func (s *stage) reaction() *Reaction {
	s.daemonSet.run(workingTree, "")
	watch := watchIdle(s.Rig)
	defer watch.stop()
	const burst = fullNode/2 - singles
	for be := burst; be <= burst+singles; be++ {
		s.fill(fullNode/2, be)
	}
	result := &Reaction{Burst: watch.births(s.be[:burst]), Single: watch.births(s.be[burst:])}
	result.Label, result.Unlabel = watch.relabel(s.hp, relabels)
	return result
}

// change is what `workload idled` reports of a pod's cgroup.
type change string

const (
	born   change = "born"
	child  change = "child"
	idle   change = "idle"
	normal change = "normal"
)

type idleWatch struct {
	r       *rig.Rig
	process *node.Process
}

func watchIdle(r *rig.Rig) idleWatch {
	r.Helper()
	process, err := r.Spawn(r.Ctx, "workload", "idled", r.QoSDir(corev1.PodQOSBestEffort))
	r.Must(err)
	w := idleWatch{r, process}
	r.Cleanup(w.stop)
	r.Eventually("cgroups are watched", func() error {
		return rig.Want(strings.HasPrefix(process.Output(), "watching"), "%s", process.Output())
	})
	return w
}

func (w idleWatch) stop() { _ = w.process.Signal(syscall.SIGKILL) } // It may have ended already.

// await returns when a pod first saw a change after since.
func (w idleWatch) await(p *rig.Pod, what change, since time.Time) (at time.Time) {
	w.r.Helper()
	w.r.Eventually(fmt.Sprintf("%s is reported as %q", p.Name, what), func() error {
		output := w.process.Output()
		at = firstChange(output, p.Dir, what, since)
		return rig.Want(!at.IsZero(), "the watcher's output ends with %q", output[max(len(output)-300, 0):])
	})
	return at
}

// firstChange searches lines such as "1700000000123456789 idle /sys/fs/cgroup/kubepods/pod1234".
func firstChange(output, dir string, what change, since time.Time) time.Time {
	suffix := " " + string(what) + " " + dir + "\n"
	for line := range strings.Lines(output) {
		var nanoseconds int64
		if stamp, ok := strings.CutSuffix(line, suffix); ok {
			if _, err := fmt.Sscan(stamp, &nanoseconds); err == nil && time.Unix(0, nanoseconds).After(since) {
				return time.Unix(0, nanoseconds)
			}
		}
	}
	return time.Time{}
}

func (w idleWatch) births(pods []*rig.Pod) Births {
	w.r.Helper()
	var fromPod, fromSandbox []time.Duration
	for _, p := range pods {
		idled := w.await(p, idle, time.Time{})
		fromPod = append(fromPod, idled.Sub(w.await(p, born, time.Time{})))
		fromSandbox = append(fromSandbox, idled.Sub(w.await(p, child, time.Time{})))
	}
	return Births{FromPod: latencyOf(fromPod), FromSandbox: latencyOf(fromSandbox)}
}

// relabel makes HP pods BE and then HP again, one at a time.
func (w idleWatch) relabel(pods []*rig.Pod, times int) (label, unlabel Latency) {
	w.r.Helper()
	timed := func(p *rig.Pod, class string, what change) time.Duration {
		began := time.Now()
		p.Label(class)
		time.Sleep(relabelPause)
		return w.await(p, what, began).Sub(began)
	}
	var in, out []time.Duration
	for i := range times {
		p := pods[i%len(pods)]
		in = append(in, timed(p, "BE", idle))
		out = append(out, timed(p, "", normal))
	}
	return latencyOf(in), latencyOf(out)
}
