package hold

// Control ties one setting of a cgroup to its place in a record.
type Control[T comparable] struct {
	// Name is for the log.
	Name string
	Read func() (T, error)
	// Write is called by a [Value] alone, and only for a difference.
	Write func(T) error
	// Own returns what the record says that the setting had before it was held, if it says. Remember puts it there.
	// A record that begins with it needs no Remember.
	Own      func() (T, bool)
	Remember func(own T)
}

// Value is a setting that can be held and given back.
type Value[T comparable] struct {
	entry   *entry
	control Control[T]

	// left is what the setting was last left with, if known is set.
	left, foreign T
	known         bool
	// unrecorded is set while its own value has yet to reach the ledger.
	unrecorded bool
}

// NewValue returns a value that is kept in a record.
func NewValue[T comparable, R any](record *Record[R], control Control[T]) Value[T] {
	return Value[T]{entry: &record.entry, control: control}
}

// Read returns what the cgroup holds.
func (v *Value[T]) Read() (T, error) {
	found, err := v.control.Read()
	if err == nil && (!v.known || found != v.left) {
		v.foreign = found
	}
	return found, err
}

// Left returns what the setting was last left with, or the zero value if that is unknown.
func (v *Value[T]) Left() T { return v.left }

// Forget makes the next reading count as nobody's change, as after a write that did not take.
func (v *Value[T]) Forget() { v.left, v.known = *new(T), false }

// Foreign returns the last reading that another writer may have caused.
func (v *Value[T]) Foreign() T { return v.foreign }

// Check reports whether another writer has changed the setting to found. That counts as drift, unless
// it was expected.
func (v *Value[T]) Check(found T, expected bool) bool {
	changed := v.known && found != v.left
	v.left, v.known = found, true
	if changed && !expected {
		v.entry.noteDrift(v.control.Name)
	}
	return changed
}

// Remember puts the setting's own value into the ledger, unless it is there.
func (v *Value[T]) Remember() (err error) {
	if _, recorded := v.control.Own(); !recorded {
		v.known = false
		own, err := v.Read()
		if err != nil {
			return err
		}
		v.control.Remember(own)
		v.entry.Changed()
		v.unrecorded = true
	}
	if v.unrecorded {
		err = v.entry.Save()
		v.unrecorded = err != nil
	}
	return err
}

// Hold makes the setting want. It changes nothing before the ledger holds the value that it replaces.
func (v *Value[T]) Hold(want T) error {
	if !v.entry.holder.Holding() {
		return v.GiveBack()
	}
	if err := v.Remember(); err != nil {
		return err
	}
	found, err := v.Read()
	if err != nil {
		return err
	}
	v.Check(found, found == want)
	if found != want {
		// A later change loses nothing that the ledger lacks, and must work on a full disk. The owner of
		// the record saves it again, and gets the error.
		_ = v.entry.Save()
	}
	return v.write(found, want)
}

// GiveBack gives the setting its own value, if it was held. The record keeps that until its owner takes it out.
func (v *Value[T]) GiveBack() error {
	if own, recorded := v.control.Own(); recorded {
		return v.GiveBackAs(own)
	}
	return nil
}

// GiveBackAs is GiveBack for a setting whose own value is about to change, as in a resize.
func (v *Value[T]) GiveBackAs(own T) error {
	found, err := v.Read()
	if err != nil {
		return err
	}
	return v.write(found, own)
}

func (v *Value[T]) write(found, want T) error {
	if found != want {
		v.entry.holder.count(&v.entry.holder.counts.CgroupWrites)
		if err := v.control.Write(want); err != nil {
			v.Forget()
			return err
		}
	}
	v.left, v.known = want, true
	return nil
}

// A pod that needs repair in fightTicks ticks, each within closeTicks of the last, is fought over.
const (
	fightTicks = 3
	closeTicks = 2
	calmTicks  = 300
)

// driftLog separates a fight with another writer from the odd overwrite.
type driftLog struct {
	lastCycle int64
	streak    int
	fighting  bool
}

// Contested reports whether another writer keeps changing the record's values.
func (e *entry) Contested() bool { return e.drift.fighting }

// noteDrift counts a repair. A fight is logged once, and again only after a long calm.
func (e *entry) noteDrift(what string) {
	h, d := e.holder, &e.drift
	h.count(&h.counts.DriftRepairs)
	cycle := h.cycle.Load()
	h.log.Debug("repairing a value that another writer changed", "pod", e.Name, "value", what)
	switch since := cycle - d.lastCycle; {
	case since > calmTicks:
		*d = driftLog{streak: 1}
	case since > closeTicks:
		d.streak = 1
	case since > 0:
		d.streak++
	}
	d.lastCycle = cycle
	if d.streak >= fightTicks && !d.fighting {
		d.fighting = true
		h.log.Warn("another writer keeps changing a pod's cgroup; is a second node agent running?",
			"pod", e.Name, "value", what)
	}
}
