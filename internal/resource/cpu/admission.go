package cpu

import (
	"slices"
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

// A container is admitted once the runtime's record of it holds the minimum quota. Whatever wipes the
// agent's direct writes, such as a daemon-reload, then falls back to the minimum. The usual way is
//
//	unidentified → asked → delayed → unchecked → checking → sending → admitted → releasing → delayed
//
// and every other is in the table of transitions.

type state int

const (
	// unidentified is a cgroup that may be half set up, or be the sandbox's.
	unidentified state = iota
	// asked is one that the runtime has been asked about.
	asked
	// delayed is a running container that has no quota yet.
	delayed
	// unchecked is in the ledger, and its runtime's record may hold anything.
	unchecked
	// checking waits for that record, and sending for the runtime to take the minimum.
	checking
	sending
	admitted
	// direct has direct writes only, since the runtime cannot or must not update it.
	direct
	releasing
	exited
)

type event int

const (
	runtimeAsked event = iota
	identified
	recorded
	checkBegun
	minimumSent
	settled
	refused
	recordStale
	releaseBegun
	released
	processEnded
)

var withRuntime = []state{unchecked, checking, sending, admitted}

// transitions holds the states that an event can leave, and the one that it leads to. In any other it is ignored.
var transitions = map[event]struct {
	from []state
	to   state
}{
	runtimeAsked: {[]state{unidentified}, asked},
	identified:   {[]state{unidentified, asked}, delayed},
	recorded:     {[]state{unidentified, asked, delayed, releasing}, unchecked},
	checkBegun:   {[]state{unchecked}, checking},
	minimumSent:  {withRuntime, sending},
	settled:      {withRuntime, admitted},
	refused:      {withRuntime, direct},
	recordStale:  {withRuntime, unchecked},
	releaseBegun: {append([]state{delayed, direct}, withRuntime...), releasing},
	released:     {[]state{releasing}, delayed},
	processEnded: {append([]state{unidentified, asked, delayed, direct, releasing}, withRuntime...), exited},
}

const (
	// runtimeWait is how long a slow runtime may delay a new container's quota.
	runtimeWait  = 2 * time.Second
	maxReadBacks = 3
	// freshTicks makes sure that a new quota has stood for one whole tick before it is raised.
	freshTicks = 2
	// With the backoff, the tenth attempt comes five seconds after the first.
	loggedRefusal = 10
)

// admission is a container's state, with what some states remember.
type admission struct {
	state state
	// started is when the runtime reported that, if it did.
	started time.Time
	// admitAt ends the delay. Until directAt, direct writes wait for the runtime.
	admitAt, directAt time.Time
	// readBacks counts the updates that changed no cgroup, and refusals those that failed.
	readBacks, refusals int
}

// on reports whether the event applied.
func (a *admission) on(e event) bool {
	t := transitions[e]
	applies := slices.Contains(t.from, a.state)
	if applies {
		a.state = t.to
	}
	return applies
}

func (a *admission) running() bool { return a.state >= delayed && a.state != exited }

func (a *admission) awaitsRuntime(now time.Time) bool {
	return a.state >= unchecked && a.state < admitted && now.Before(a.directAt)
}

// ask has the runtime say what an unknown cgroup is, well before the kubelet's status would. About one that is
// known to have just started, it asks only shortly before the admission. A short Job then costs no call.
func (k *container) ask() {
	p := k.pod
	ticksEveryStep := p.tick.Interval <= p.tick.Step
	nextTick := p.tick.Now.Add(p.tick.Interval * 3 / 2) // Allow for one that is late.
	canWait := ticksEveryStep && p.delaysAdmission() && nextTick.Before(k.started.Add(p.settings.AdmissionDelay))
	if p.can.Runtime && p.shouldHold() && !canWait && k.state == unidentified {
		k.on(runtimeAsked)
		p.calls.submit(&call{id: k.id, purpose: toIdentify})
	}
}

// delaysAdmission reports whether the idle class is enough, for now, to hold a new container back.
func (s *shared) delaysAdmission() bool { return s.can.Idle && !s.plan.Cutting && !s.tick.Suppress }

// identify notes that a cgroup belongs to a running container, and when its admission is due.
func (k *container) identify(name string, started, now time.Time) {
	if name == "" || k.state >= delayed {
		return
	}
	k.on(identified)
	k.name = name
	// The start is on the wall clock, which can jump. The deadline is not.
	delay := k.pod.settings.AdmissionDelay
	hasRun := min(max(now.Sub(started), 0), delay)
	k.admitAt = now.Add(delay - hasRun)
}

// admit puts a container into the ledger and plans its first quota, once it has run without one for as long as it may.
func (k *container) admit(now time.Time) error {
	p := k.pod
	if p.delaysAdmission() && now.Before(k.admitAt) {
		return nil
	}
	k.readCPUs()
	if k.exclusive {
		return nil
	}
	if err := k.bandwidth.Remember(); err != nil {
		return err
	}
	p.counters.Admissions++
	p.readCeiling()
	k.on(recorded)
	k.quota = k.minimum()
	k.freshUntil = p.tick.Cycle + freshTicks
	k.directAt = now.Add(runtimeWait)
	// One that has been seen to sleep does not start from the minimum, where a waking program would find one CPU.
	// Nor does a placed pod, for which the node has offered room: Jobs that start together would leave it idle for
	// two ticks.
	asleep := k.usage.valid && k.use < k.quota
	if (asleep || p.spec.AsksForBatch()) && p.plan.Waking > k.quota && !p.tick.Suppress {
		k.quota = units.Tightest(p.plan.Waking, k.limit())
		k.freshUntil = 0
	}
	return nil
}

// check starts the runtime's part of an admission, with a look at its record.
func (k *container) check() {
	p, record := k.pod, k.record()
	k.nests = k.nests || k.hasNested()
	// crun's inner cgroup keeps its quota through a daemon-reload, so it does not need the record.
	needless := p.can.Writable && record.Stored == nil && k.unitKeepsQuota(record.Own)
	if !p.can.Runtime || p.directOnly() || k.mayNest() || needless {
		k.on(settled)
		return
	}
	k.on(checkBegun)
	k.readBacks = 0
	p.calls.submit(&call{id: k.id, purpose: toCheck})
}

// onAnswer takes the result of a call that succeeded. It returns false if the next tick must try again.
func (k *container) onAnswer(r result, now time.Time) bool {
	switch record := k.record(); {
	case r.purpose == toIdentify:
		if !r.gone {
			k.identify(r.state.Name, r.state.Started, now)
			k.pod.recount()
		}
	case record == nil:
	case r.purpose == toRestore:
		k.onRestored(record, r, now)
	case r.gone || r.state.Immutable:
		k.on(refused)
	case r.purpose == toCheck:
		return k.onChecked(record, r.state.Bandwidth)
	default:
		k.readBack(r.call, now)
	}
	return true
}

// onRefusal takes an update that failed. A few do for a container that exits just then.
func (k *container) onRefusal(err error) {
	k.refusals++
	if k.refusals == loggedRefusal {
		k.pod.Log.Warn("the runtime refused an update; trying again", "pod", k.pod.Name(), "container", k.name, "error", err)
	}
}

func (k *container) onChecked(record *containerRecord, stored units.Bandwidth) bool {
	switch {
	case record.wasSent(stored):
		// The next send keeps only the last value, which must be the one that the runtime holds.
		if !near(record.Sent[len(record.Sent)-1], stored) {
			slices.Reverse(record.Sent)
		}
		k.on(settled)
		return true
	case record.Stored != nil:
		if k.setByKubelet(*record)(stored) {
			k.takeResize(record, stored)
		}
	case tighter(stored, record.Own): // An admission that the ledger has lost.
		record.Stored, record.Guessed = new(record.Own), true
	default:
		record.Stored = &stored
	}
	minimum, err := k.bandwidthFor(k.minimum())
	if err == nil {
		err = k.send(minimum)
	}
	if err != nil {
		k.on(recordStale)
		return false
	}
	k.on(minimumSent)
	return true
}

// readBack makes sure that an update reached the cgroup. Once direct writes have taken over, the
// cgroup no longer shows that.
func (k *container) readBack(sent *call, now time.Time) {
	found, err := k.group.Bandwidth()
	missed := err == nil && !near(found, sent.update) && (now.Before(k.directAt) || !k.pod.can.Writable)
	k.readBacks++
	if missed && k.readBacks < maxReadBacks {
		k.pod.calls.submit(new(*sent))
		return
	}
	if missed {
		k.pod.Log.Warn("the runtime accepted a quota but did not apply it",
			"container", k.name, "sent", sent.update, "found", found)
		k.on(refused)
	}
	k.on(settled)
	k.bandwidth.Check(found, true)
	k.readBacks = 0
}
