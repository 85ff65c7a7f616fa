package resource

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/internal/inventory"
	"gleaner.dev/gleaner/pkg/cgroups"
)

// Pod is what every part keeps of a pod, for as long as the pod has one and the same cgroup. A part embeds it in a
// type of its own. R is what the part puts into the ledger.
type Pod[R any] struct {
	// Source belongs to the loop's goroutine.
	Source *inventory.Pod
	// Group is the part's own handle on the cgroup. It is nil if the part follows a pod that has none.
	Group  *cgroups.Group
	Record *hold.Record[R]
	// Err is why the last attempt to hold or release the pod failed.
	Err error

	// of is the inventory's handle, which is replaced with the cgroup.
	of      *cgroups.Group
	log     *slog.Logger
	failure string
}

// Base lets a [Follower] reach the Pod in a part's own type.
func (p *Pod[R]) Base() *Pod[R] { return p }

// Name is for the log.
func (p *Pod[R]) Name() string { return p.Record.Name }

// Ended reports whether the cgroup has gone, or has been made anew.
func (p *Pod[R]) Ended() bool { return p.of != p.Source.Group }

// Note takes the outcome of an attempt to hold or release the pod. A cgroup that has gone is no failure.
func (p *Pod[R]) Note(err error) {
	KeepError(&p.Err, hold.UnlessGone(err), p.logFailure, p.failure)
}

func (p *Pod[R]) logFailure(message string, args ...any) {
	p.log.Error(message, append([]any{"pod", p.Name()}, args...)...)
}

func (p *Pod[R]) closeGroup() {
	if p.Group != nil {
		p.Group.Close()
	}
}

// KeepError puts the outcome of a repeated attempt into last, and logs only the first of a run of failures.
func KeepError(last *error, err error, log func(message string, args ...any), message string) {
	if err != nil && *last == nil {
		log(message, "error", err)
	}
	*last = err
}

// Follower keeps a P for each pod that a part wants or has in its ledger, from the creation of the pod's cgroup to
// its end. A P embeds a [Pod]. The part fills in the fields above All, and calls [Follower.Open].
type Follower[R any, P interface{ Base() *Pod[R] }] struct {
	// Folder is the part's folder of the ledger.
	Folder string
	// Failure is what [Pod.Note] logs.
	Failure string
	// Wants reports whether to follow a pod that is not in the ledger.
	Wants func(*inventory.Pod) bool
	New   func(*Pod[R]) P
	// End, if set, is told of a pod just before it is dropped.
	End func(P)

	// All holds the followed pods. Only the follower changes it.
	All map[*inventory.Pod]P

	node   Node
	ledger hold.Ledger[R]
}

// Open takes over the pods that an earlier agent has left in the ledger. It changes no cgroup.
func (f *Follower[R, P]) Open(node Node) error {
	f.node = node
	f.ledger = hold.Ledger[R]{Holder: node.Holder, Folder: f.Folder}
	f.All = map[*inventory.Pod]P{}
	withCgroups := slices.DeleteFunc(node.Pods.All(), func(source *inventory.Pod) bool { return source.Group == nil })
	records, err := f.ledger.Load(withCgroups)
	for source, record := range records {
		if record.Exists() || f.Wants(source) {
			f.add(source, record)
		}
	}
	return err
}

// Close closes the pods' files. They are opened again if they are read.
func (f *Follower[R, P]) Close() {
	for _, p := range f.All {
		p.Base().closeGroup()
	}
}

// Follow brings a pod in line with the inventory. It returns nil for one that is of no concern.
func (f *Follower[R, P]) Follow(source *inventory.Pod) (p P, isNew bool) {
	wanted := f.Wants(source)
	if known, ok := f.All[source]; ok {
		pod := known.Base()
		if source.Spec != nil {
			pod.Record.Name = source.Name()
		}
		if !pod.Ended() && (wanted || pod.Record.Exists()) {
			return known, false
		}
		f.drop(known)
	}
	if wanted {
		p = f.add(source, f.ledger.New(source))
	}
	return p, wanted
}

func (f *Follower[R, P]) add(source *inventory.Pod, record *hold.Record[R]) P {
	record.Name = source.Name()
	pod := &Pod[R]{Source: source, Record: record, of: source.Group, log: f.node.Log, failure: f.Failure}
	if source.Group != nil {
		pod.Group = source.Group.Twin()
	}
	f.All[source] = f.New(pod)
	return f.All[source]
}

func (f *Follower[R, P]) drop(p P) {
	if f.End != nil {
		f.End(p)
	}
	pod := p.Base()
	pod.closeGroup()
	delete(f.All, pod.Source)
	if !pod.Record.Exists() {
		return
	}
	if err := pod.Record.Drop(); err != nil {
		f.node.Log.Warn("cannot remove a pod from the ledger", "pod", pod.Name(), "error", err)
	}
}

// Audit calls inspect for each pod that has a cgroup and is not in the ledger. If inspect finds that the pod is held
// back, it begins the record or marks it as lost, and the pod is followed from then on.
func (f *Follower[R, P]) Audit(inspect func(P)) {
	for _, source := range f.node.Pods.All() {
		if source.Group == nil {
			continue
		}
		p, followed := f.All[source]
		if !followed {
			p = f.add(source, f.ledger.New(source))
		}
		record := p.Base().Record
		if !record.Exists() {
			inspect(p)
		}
		if !followed && !record.Exists() {
			f.drop(p)
		}
	}
}

// Unreleased has an error for each pod that is still in the ledger. why, if set, speaks for a pod that has no Err.
func (f *Follower[R, P]) Unreleased(why func(P) error) (left []error) {
	for _, p := range f.All {
		pod := p.Base()
		if !pod.Record.Exists() {
			continue
		}
		err := pod.Err
		if err == nil && why != nil {
			err = why(p)
		}
		left = append(left, fmt.Errorf("%s: %w", pod.Name(), err))
	}
	slices.SortFunc(left, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	return left
}
