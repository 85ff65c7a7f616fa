package pids

import (
	"cmp"
	"context"
	"maps"
	"time"

	"gleaner.dev/gleaner/internal/inventory"
	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// While no pod forks, the part looks only to repair its limits. A reload of systemd wipes them.
const repairEvery = 5 * time.Second

// Options connect the part to a node. One that only releases needs none.
type Options struct {
	ProcMount string
}

// part implements [resource.Part].
type part struct {
	resource.Node
	writable bool
	sensor   sensor
	pods     resource.Follower[podRecord, *pod]

	// supply is nil until the node has been measured, and while it cannot be.
	supply *supply
	// inPods is how many PIDs all pods had at the last look.
	inPods units.PIDs
	// repaired is when every pod and its limit were last read.
	repaired time.Time
	// err is why the last look failed.
	err error
}

// Open reads the part's share of the ledger.
func (o Options) Open(node resource.Node) (resource.Part, error) {
	p := &part{Node: node, writable: node.Cgroups.Writable(), sensor: newSensor(node.Cgroups, o.ProcMount)}
	p.pods = resource.Follower[podRecord, *pod]{
		Folder:  "pids",
		Failure: "cannot change a pod's limit of PIDs; trying again",
		Wants:   func(source *inventory.Pod) bool { return source.Group != nil && source.Is(podtracker.BE) },
		New:     newPod,
	}
	if err := p.pods.Open(node); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *part) Close() {
	p.sensor.close()
	p.pods.Close()
}

func (p *part) Start(_ context.Context, tick resource.Tick) {
	p.Sync(p.Pods.All(), tick.Now)
	p.Urgent(tick.Now)
}

// Sync limits a new pod as its sandbox starts, which is before its first container does.
func (p *part) Sync(changed []*inventory.Pod, _ time.Time) {
	for _, source := range changed {
		pod, _ := p.pods.Follow(source)
		switch {
		case pod == nil:
		case !p.shouldLimit(pod):
			pod.Note(pod.release())
		case p.supply != nil && !pod.Record.Exists():
			pod.Note(p.admit(pod))
		}
	}
}

func (p *part) Tick(tick resource.Tick) stats.Report {
	p.Urgent(tick.Now)
	return p.report()
}

// Urgent does its work itself, and so needs no tick.
func (p *part) Urgent(now time.Time) bool {
	if !p.acts() {
		p.supply = nil
		p.releaseAll()
		return false
	}
	err := p.look(now)
	resource.KeepError(&p.err, err, p.Log.Warn, "cannot count the node's PIDs, so the limits of BE pods stand still")
	return false
}

// Stop leaves the limits for a successor: a pod that forks without end would need only the seconds between two agents.
func (p *part) Stop(time.Time) {}

// Audit has nothing to find: without its record, a limit cannot be told from the kubelet's.
func (p *part) Audit(time.Time) {}

func (p *part) Release(time.Time) (left []error, mayFinish bool) {
	p.releaseAll()
	return p.pods.Unreleased(nil), false
}

func (p *part) releaseAll() {
	for _, pod := range p.pods.All {
		pod.Note(pod.release())
	}
}

func (p *part) acts() bool { return p.writable && p.Holder.Holding() }

// shouldLimit keeps the limit of a pod whose class is not known.
func (p *part) shouldLimit(pod *pod) bool {
	return p.acts() && (pod.Source.Is(podtracker.BE) || pod.Source.Spec == nil)
}

// look measures the node, and moves each pod's limit with it.
func (p *part) look(now time.Time) error {
	inPods, err := p.sensor.kubepods.PIDsInUse()
	if err != nil {
		return err
	}
	repair := p.supply == nil || now.Sub(p.repaired) >= repairEvery
	if inPods == p.inPods && !repair {
		return nil
	}
	free, err := p.sensor.readFree(inPods)
	if err != nil {
		return err
	}
	if err := p.measure(inPods-p.inPods, repair); err != nil {
		return err
	}
	p.inPods = inPods
	if repair {
		p.repaired = now
	}
	p.supply = &supply{free: free}
	for _, pod := range p.pods.All {
		if p.shouldLimit(pod) {
			p.supply.heldByBE += pod.inUse
			p.supply.bePods++
		}
	}
	for _, pod := range p.pods.All {
		pod.Note(p.apply(pod, repair))
	}
	return nil
}

// measure counts the PIDs of all pods, or of as many as explain a change in the node's count.
func (p *part) measure(unexplained units.PIDs, all bool) (err error) {
	read := func(pod *pod) {
		before := pod.inUse
		err = cmp.Or(err, pod.measure())
		unexplained -= pod.inUse - before
	}
	readLikely := func(pod *pod) bool {
		likely := all || pod.moved || pod.isAtLimit()
		if likely {
			read(pod)
		}
		return likely
	}
	resource.ReadMoved(maps.Values(p.pods.All), readLikely, func() bool { return unexplained == 0 }, read)
	return err
}

// admit gives a first limit to a pod that the last look did not count.
func (p *part) admit(pod *pod) error {
	if err := pod.measure(); err != nil {
		return err
	}
	if err := pod.begin(); err != nil || !pod.Record.Exists() {
		return err
	}
	return pod.limit.Hold(p.supply.admit(pod.inUse))
}

// apply moves the limit of a pod that has just been counted. That of a pod which forks is repaired at once.
func (p *part) apply(pod *pod, repair bool) error {
	if !p.shouldLimit(pod) {
		return pod.release()
	}
	if err := pod.begin(); err != nil || !pod.Record.Exists() {
		return err
	}
	want := p.supply.limitFor(pod.inUse, pod.limit.Left())
	if want == pod.limit.Left() && !pod.moved && !repair {
		return nil
	}
	return pod.limit.Hold(want)
}
