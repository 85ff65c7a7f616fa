package pids

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/internal/inventory"
	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/pkg/cgroups"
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
	options  Options
	ledger   hold.Ledger[podRecord]
	writable bool
	kubepods *cgroups.Group
	pods     map[*inventory.Pod]*pod

	// supply is nil until the node has been measured, and while it cannot be.
	supply *supply
	// inPods is how many PIDs all pods had at the last look.
	inPods units.PIDs
	looked time.Time
	failed bool
}

// Open is a [resource.Opener].
func (o Options) Open(node resource.Node) (resource.Part, error) {
	p := &part{
		Node: node, options: o, ledger: hold.Ledger[podRecord]{Holder: node.Holder, Folder: "pids"}, writable: node.Cgroups.Writable(),
		kubepods: node.Cgroups.QoS(corev1.PodQOSGuaranteed), pods: map[*inventory.Pod]*pod{},
	}
	records, err := p.ledger.Load(node.Pods.All())
	if err != nil {
		return nil, err
	}
	for source, record := range records {
		if record.Exists() && source.Group != nil {
			p.pods[source] = newPod(source, record)
		}
	}
	return p, nil
}

func (p *part) Close() {
	p.kubepods.Close()
	for _, pod := range p.pods {
		pod.group.Close()
	}
}

func (p *part) Start(_ context.Context, tick resource.Tick) {
	p.Sync(p.Pods.All(), tick.Now)
	p.Urgent(tick.Now)
}

// Sync limits a new pod as its sandbox starts, which is before its first container does.
func (p *part) Sync(changed []*inventory.Pod, _ time.Time) {
	for _, source := range changed {
		pod := p.follow(source)
		switch {
		case pod == nil:
		case !p.shouldLimit(pod):
			p.note(pod, pod.release())
		case p.supply != nil && !pod.record.Exists():
			p.note(pod, p.admit(pod))
		}
	}
}

func (p *part) Tick(tick resource.Tick, record *stats.Record) {
	p.Urgent(tick.Now)
	for _, pod := range p.pods {
		if spec := pod.source.Spec; spec != nil && pod.isAtLimit() {
			record.OutOfPIDs = append(record.OutOfPIDs, stats.PIDsPod{Namespace: spec.Namespace, Name: spec.Name, Limit: pod.limit.Left()})
		}
	}
}

// Urgent does its work itself, and so needs no tick.
func (p *part) Urgent(now time.Time) bool {
	if !p.acts() {
		p.supply = nil
		p.releaseAll()
		return false
	}
	err := p.look(now)
	if err != nil && !p.failed {
		p.Log.Warn("cannot count the node's PIDs, so the limits of BE pods stand still", "error", err)
	}
	p.failed = err != nil
	return false
}

// Stop leaves the limits for a successor: a pod that forks without end would need only the seconds between two agents.
func (p *part) Stop(time.Time) {}

// Audit has nothing to find: without its record, a limit cannot be told from the kubelet's.
func (p *part) Audit(time.Time) {}

func (p *part) Release(time.Time) (left []error, mayFinish bool) {
	p.releaseAll()
	for _, pod := range p.pods {
		if pod.record.Exists() {
			left = append(left, fmt.Errorf("%s: %w", pod.source.Name(), pod.err))
		}
	}
	return left, false
}

func (p *part) releaseAll() {
	for _, pod := range p.pods {
		p.note(pod, pod.release())
	}
}

func (p *part) acts() bool { return p.writable && p.Holder.Holding() }

// shouldLimit keeps the limit of a pod whose class is not known.
func (p *part) shouldLimit(pod *pod) bool {
	return p.acts() && (isBE(pod.source) || pod.source.Spec == nil)
}

// follow brings a pod in line with the inventory. It returns nil for one that is of no concern.
func (p *part) follow(source *inventory.Pod) *pod {
	known := p.pods[source]
	if known != nil && (known.of != source.Group || !isBE(source) && !known.record.Exists()) {
		known.group.Close()
		delete(p.pods, source)
		if known.record.Exists() {
			p.note(known, known.record.Drop())
		}
	}
	if p.pods[source] == nil && source.Group != nil && isBE(source) {
		p.pods[source] = newPod(source, p.ledger.New(source))
	}
	return p.pods[source]
}

// look measures the node, and moves each pod's limit with it.
func (p *part) look(now time.Time) error {
	inPods, err := p.kubepods.PIDsInUse()
	if err != nil {
		return err
	}
	if p.supply != nil && inPods == p.inPods && now.Sub(p.looked) < repairEvery {
		return nil
	}
	free, err := p.readFree(inPods)
	if err != nil {
		return err
	}
	found := supply{free: free}
	for _, pod := range p.pods {
		if err := pod.measure(); err != nil {
			return err
		}
		if p.shouldLimit(pod) {
			found.heldByBE += pod.inUse
			found.bePods++
		}
	}
	p.supply, p.inPods, p.looked = &found, inPods, now
	for _, pod := range p.pods {
		p.note(pod, p.apply(pod))
	}
	return nil
}

// admit gives a first limit to a pod that the last look did not count.
func (p *part) admit(pod *pod) error {
	if err := pod.measure(); err != nil {
		return err
	}
	if err := pod.begin(); err != nil || !pod.record.Exists() {
		return err
	}
	return pod.limit.Hold(p.supply.admit(pod.inUse))
}

// apply moves the limit of a pod that has just been counted.
func (p *part) apply(pod *pod) error {
	if !p.shouldLimit(pod) {
		return pod.release()
	}
	if err := pod.begin(); err != nil || !pod.record.Exists() {
		return err
	}
	return pod.limit.Hold(p.supply.limitFor(pod.inUse, pod.limit.Left()))
}

// note logs the first of a run of failures.
func (p *part) note(pod *pod, err error) {
	err = hold.UnlessGone(err)
	if err != nil && pod.err == nil {
		p.Log.Error("cannot change a pod's limit of PIDs; trying again", "pod", pod.source.Name(), "error", err)
	}
	pod.err = err
}
