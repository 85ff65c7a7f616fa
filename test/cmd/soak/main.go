// Command soak puts a real node through a seeded random mix of faults, and checks that the agent
// does no harm meanwhile and leaves no trace afterwards.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

func main() {
	duration := flag.Duration("for", 20*time.Minute, "how long to inject faults")
	seed := flag.Uint64("seed", 1, "seed of the order of faults")
	kind := flag.String("kind", string(node.Namespace), "namespace or virtual")
	only := flag.String("only", "", "inject only the faults whose names hold this text")
	flag.Parse()
	leftOut := func(name string) bool { return !strings.Contains(name, *only) }
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(faults)), leftOut)
	if len(names) == 0 {
		fmt.Fprintf(os.Stderr, "soak: no fault's name holds %q; they are %q\n", *only, slices.Sorted(maps.Keys(faults)))
		os.Exit(2)
	}
	rig.Main(node.Options{Kind: node.Kind(*kind)}, func(r *rig.Rig) {
		s := &soak{Rig: r, random: rand.New(rand.NewPCG(*seed, 0))}
		s.run(*duration, names)
	})
}

type soak struct {
	*rig.Rig
	random   *rand.Rand
	agent    *rig.Agent
	subjects []*subject
	load     *rig.Pod
	loaded   bool
	mode     string
	memory   memorySubjects
	disks    diskSubjects
	readings atomic.Int64
}

// subject is a pod that faults happen to. Its twin has the same spec and resizes but is never BE, and
// so shows what the kubelet sets.
type subject struct {
	spec      func() rig.Spec
	pod, twin *rig.Pod
	be        bool
	resizable bool
	// granted is the pod's request since its last resize, or 0.
	granted units.Millicores

	mu sync.Mutex
	// dir is the cgroup of its first container, and limit the most that it may have, or 0.
	dir   string
	limit units.Millicores
}

func (u *subject) track(limit units.Millicores) {
	dir := u.pod.State().Main().Dir
	u.mu.Lock()
	defer u.mu.Unlock()
	u.dir, u.limit = dir, limit
}

func (s *soak) likeItsTwin(u *subject) error {
	twin, err := u.twin.Read()
	if err != nil {
		return err
	}
	// A kubelet that is stopped in a resize, between a container's weight and its pod's, never lowers the
	// pod's. That can happen to the twin alone, so the weight for the granted requests is right too.
	finished := twin
	if u.granted > 0 {
		finished.Weight = s.WeightOf(u.granted)
	}
	likeItsTwin := func(state rig.State) bool { return rig.Same(twin)(state) || rig.Same(finished)(state) }
	if err := u.pod.Check(likeItsTwin); err != nil {
		return fmt.Errorf("%w, but its twin has %v", err, twin)
	}
	return nil
}

// withRoom adds a container, so that the pod's limit is above the first container's. Else the
// kernel, on cgroup v1, would refuse what the soak is there to catch.
func withRoom(s rig.Spec) {
	second := *s.Main().DeepCopy()
	second.Name, second.Args = "second", nil
	s.Spec.Containers = append(s.Spec.Containers, second)
}

func (s *soak) setUp() []*rig.Pod {
	s.setUpMemory()
	s.setUpDisk()
	s.agent = s.Deploy()
	s.subjects = []*subject{
		{spec: func() rig.Spec { return rig.NewPod("guaranteed", "spin").Guaranteed(120).With(withRoom) }},
		{resizable: true, spec: func() rig.Spec {
			return rig.NewPod("limited", "spin").CPU(firstRequest, firstLimit).With(withRoom)
		}},
		{spec: func() rig.Spec { return rig.NewPod("unlimited", "spin", "-threads", "1").CPU(150, 0) }},
		{spec: func() rig.Spec { return rig.NewPod("besteffort", "spin", "-threads", "1") }},
	}
	for _, u := range s.subjects {
		s.create(u)
	}
	hp := s.StartAll(rig.NewPod("load", "spin").CPU(300, 0), rig.NewPod("hp").Guaranteed(100), rig.NewPod("hp"))
	s.load = hp[0]
	s.load.Signal("STOP")
	return hp
}

func (s *soak) create(u *subject) {
	spec := u.spec().BE()
	pods := s.StartAll(spec, u.spec().With(func(twin rig.Spec) { twin.Main().Args = nil }))
	u.pod, u.twin, u.be, u.granted = pods[0], pods[1], true, 0
	u.track(units.Millicores(spec.Main().Resources.Limits.Cpu().MilliValue()))
}

func (s *soak) run(duration time.Duration, names []string) {
	hp := s.setUp()
	hpWrites := s.WatchWrites(hp[0].Dir, hp[1].Dir, hp[2].Dir)
	hpOwn := []rig.State{hp[0].State(), hp[1].State(), hp[2].State()}
	stop := s.Throughout("no BE container exceeds its own limit", s.withinLimits)

	counts := map[string]int{}
	for began := time.Now(); time.Since(began) < duration && !s.Failed(); {
		name, u := names[s.random.IntN(len(names))], s.subjects[s.random.IntN(len(s.subjects))]
		s.Logf("%5.0fs  %s (%s)", time.Since(began).Seconds(), name, u.pod.Name)
		faults[name](s, u)
		counts[name]++
		// Most faults follow each other closely. After some, the node must come right by itself.
		if s.random.IntN(4) == 0 {
			s.converge()
		}
		time.Sleep(time.Duration(s.random.IntN(1500)) * time.Millisecond)
		// systemd writes every unit's values again on a reload, so on its node only values can be compared.
		s.Must(rig.Want(len(hpWrites()) == 0 || s.Kind == node.Virtual, "an HP pod's cgroup was written: %v", hpWrites()))
		for i, p := range hp {
			p.AwaitSame(hpOwn[i])
		}
	}

	s.converge()
	s.Kube("delete", "-f", s.Manifest("daemonset.yaml"))
	s.AwaitNoAgent()
	stop()
	for _, u := range s.subjects {
		s.Must(s.likeItsTwin(u))
	}
	s.Must(cmp.Or(
		s.readerIsRight(false),
		s.disks.disk.Limited(s.disks.writer, rig.NoLimits)(),
		s.memory.service.Answers(),
		s.LedgerIsEmpty(),
		s.NoLedgerCopies(),
	))
	s.Within(70*time.Second, "the burstable weight is the kubelet's", func() error { return s.BurstableWeighs(true) })
	if !s.Failed() {
		s.Logf("\nfaults: %v", counts)
		s.Logf("%d readings within limits, %d writes to HP pods; after uninstall every value is the kubelet's",
			s.readings.Load(), len(hpWrites()))
	}
}

func (s *soak) withinLimits() error {
	var err error
	for _, u := range s.subjects {
		u.mu.Lock()
		// A container that has crashed has no cgroup for a while.
		if group, gone := s.CgroupAt(u.dir); gone == nil && u.limit > 0 && group.Period > 0 && group.Quota != 0 {
			s.readings.Add(1)
			within := group.Limit() > 0 && group.Limit() <= u.limit
			err = cmp.Or(err, rig.Want(within, "%s has %v, with a limit of %v", u.dir, group, u.limit))
		}
		u.mu.Unlock()
	}
	return err
}

// converge waits until each pod is held back, or released, as its label and the mode say.
func (s *soak) converge() {
	s.convergeMemory()
	s.convergeDisk()
	for _, u := range s.subjects {
		if s.shouldBeHeld(u) {
			u.pod.AwaitHeld()
		} else {
			s.Eventually(u.pod.Name+" is as its twin", func() error { return s.likeItsTwin(u) })
		}
	}
}

func (s *soak) shouldBeHeld(u *subject) bool { return u.be && s.mode != "observe" }
