package cgroups

import (
	"io/fs"

	"gleaner.dev/gleaner/pkg/units"
)

// Journal has the kernel note every write to some groups' files, so that those groups need not read
// their controls again and again. It runs no goroutine and wakes nobody: the notes wait for
// [Journal.Sync]. A nil or closed Journal follows no group. It is not safe for concurrent use.
type Journal struct {
	queue  *writeQueue
	groups map[watchID]*Group
}

// watchID names a directory in a writeQueue. It is never 0.
type watchID int32

// NewJournal fails where there is no inotify, or the user may have no more instances of it.
func NewJournal() (*Journal, error) {
	queue, err := newWriteQueue()
	if err != nil {
		return nil, err
	}
	return &Journal{queue: queue, groups: map[watchID]*Group{}}, nil
}

// Follow makes a group remember its bandwidth, burst, weight and idle class until it is closed. What
// it answers is then as of the last [Journal.Sync] or later. Following it again costs nothing.
func (j *Journal) Follow(g *Group) error {
	if g.inner != nil {
		if err := j.Follow(g.inner); err != nil {
			return err
		}
	}
	return j.watch(g, CPU)
}

// FollowDisk is Follow for a group of which only the disk limits are read. It does nothing on v2, where
// those are one file, in a directory that is watched for another group.
func (j *Journal) FollowDisk(g *Group) error {
	if g.tree.Version == V2 {
		return nil
	}
	return j.watch(g, BlkIO)
}

func (j *Journal) watch(g *Group, c Controller) error {
	if j == nil || j.queue == nil || g.journal != nil {
		return nil
	}
	id, err := j.queue.add(g.DirOf(c))
	if err != nil {
		return &fs.PathError{Op: "watch", Path: g.DirOf(c), Err: err}
	}
	j.drop(id) // The kernel has one watch for a directory, however many groups stand for it.
	j.groups[id] = g
	g.journal, g.watch = j, id
	return nil
}

// Sync makes the groups that were written since the last call read their controls anew. If the
// kernel has lost notes, all groups do.
func (j *Journal) Sync() {
	if j == nil || j.queue == nil {
		return
	}
	complete := j.queue.drain(func(id watchID, ended bool) {
		if ended {
			j.drop(id)
		} else if g := j.groups[id]; g != nil {
			g.Refresh()
		}
	})
	if !complete {
		for _, g := range j.groups {
			g.Refresh()
		}
	}
}

// Close sends every group back to reading its files each time.
func (j *Journal) Close() {
	if j == nil || j.queue == nil {
		return
	}
	for id := range j.groups {
		j.drop(id)
	}
	j.queue.close()
	j.queue = nil
}

func (j *Journal) drop(id watchID) {
	if g := j.groups[id]; g != nil {
		g.journal, g.watch = nil, 0
		g.Refresh()
		delete(j.groups, id)
	}
}

// memory is what a followed group has read since it was last written.
type memory struct {
	bandwidth remembered[units.Bandwidth]
	burst     remembered[units.Microseconds]
	weight    remembered[Weight]
	idle      remembered[bool]
	disk      remembered[map[Device]units.DiskRates]
	cpuList   string
}

type remembered[T any] struct {
	value T
	known bool
}

func (r *remembered[T]) or(g *Group, read func() (T, error)) (T, error) {
	if r.known {
		return r.value, nil
	}
	value, err := read()
	r.value, r.known = value, err == nil && g.journal != nil
	return value, err
}

// Refresh makes a group that a [Journal] follows read its controls anew.
func (g *Group) Refresh() {
	g.memory = memory{}
	if g.inner != nil {
		g.inner.Refresh()
	}
}
