//go:build linux

package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// idledCommand watches some QoS cgroups, and prints "NANOSECONDS WHAT POD" for each pod cgroup that
// is "born", gets a "child", or has its cpu.idle set ("idle") or cleared ("normal").
//
// An event carries no time. So one thread of high priority waits in the kernel and reads the clock
// at once: a watcher that had to queue for a CPU would see cause and effect at the same moment. What
// queueing remains is taken off the times of "born" and "child", so that it lengthens a reaction.
func idledCommand(ctx context.Context, parents []string) error {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	if err != nil {
		return fmt.Errorf("start inotify: %w", err)
	}
	w := idleWatch{fd: fd, dirs: map[int32]string{}}
	for _, parent := range parents {
		pods, _ := filepath.Glob(filepath.Join(parent, "*pod*")) // The pattern is well formed.
		for _, dir := range append(pods, parent) {
			if err := w.add(dir); err != nil {
				return err
			}
		}
	}
	failed := make(chan error, 1)
	go func() { failed <- w.run() }()
	select {
	case <-ctx.Done():
		return nil
	case err := <-failed:
		return err
	}
}

type idleWatch struct {
	fd   int
	dirs map[int32]string
}

func (w idleWatch) add(dir string) error {
	id, err := unix.InotifyAddWatch(w.fd, dir, unix.IN_CREATE|unix.IN_MODIFY)
	if errors.Is(err, unix.ENOENT) {
		return nil
	} else if err != nil {
		return fmt.Errorf("watch %s: %w", dir, err)
	}
	w.dirs[int32(id)] = dir
	return nil
}

func (w idleWatch) run() error {
	runtime.LockOSThread()
	schedstat, err := os.Open("/proc/thread-self/schedstat")
	if err != nil {
		return err
	}
	defer func() { _ = schedstat.Close() }()
	if unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_FIFO, Priority: 1}, 0) != nil {
		if err := unix.Setpriority(unix.PRIO_PROCESS, unix.Gettid(), -20); err != nil {
			return fmt.Errorf("raise the watcher's priority: %w", err)
		}
	}
	fmt.Println("watching")
	var queued time.Duration
	for buf := make([]byte, 64<<10); ; {
		n, err := unix.Read(w.fd, buf)
		now := time.Now()
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return fmt.Errorf("read inotify events: %w", err)
		}
		before := queued
		if _, err := fmt.Fscan(bufio.NewReader(io.NewSectionReader(schedstat, 0, 128)), new(int64), &queued); err != nil {
			return fmt.Errorf("read how long the watcher has queued: %w", err)
		}
		for rest := buf[:n]; len(rest) > 0; {
			id, mask := int32(binary.NativeEndian.Uint32(rest)), binary.NativeEndian.Uint32(rest[4:])
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(rest[12:])
			name := string(bytes.TrimRight(rest[unix.SizeofInotifyEvent:end], "\x00"))
			if err := w.note(now.Add(before-queued), now, mask, w.dirs[id], name); err != nil {
				return err
			}
			rest = rest[end:]
		}
	}
}

func (w idleWatch) note(earliest, now time.Time, mask uint32, dir, name string) error {
	path := filepath.Join(dir, name)
	switch created := mask&unix.IN_CREATE != 0; {
	case mask&unix.IN_Q_OVERFLOW != 0:
		return errors.New("the kernel's queue of events overflowed")
	case created && strings.Contains(name, "pod"):
		fmt.Println(earliest.UnixNano(), "born", path)
		return w.add(path)
	case created:
		fmt.Println(earliest.UnixNano(), "child", dir)
	case name == "cpu.idle":
		what := "normal"
		if text, _ := os.ReadFile(path); bytes.HasPrefix(text, []byte("1")) { // A pod that has gone is not idle.
			what = "idle"
		}
		fmt.Println(now.UnixNano(), what, dir)
	}
	return nil
}
