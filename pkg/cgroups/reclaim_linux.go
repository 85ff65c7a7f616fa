package cgroups

import (
	"errors"
	"fmt"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"gleaner.dev/gleaner/pkg/units"
)

const (
	// The kernel has dropped cache at between these rates a second, by the size of its pages and the age of its lists.
	slowestReclaim, fastestReclaim = 256 * units.MiB, 128 * units.GiB
	// A write may run for between these times. It first waits for every CPU, which on a busy node takes long.
	shortestWrite, longestWrite = 50 * time.Microsecond, 100 * time.Millisecond
)

// emptyInPart stands in for memory.reclaim, which v1 lacks. A write to memory.force_empty drops cache in small
// batches until none is left or a signal comes, so a timer of the kernel's sends one. A lowered limit would do
// too, but it could kill a service if the agent died before it had put the limit back.
func (g *Group) emptyInPart(amount units.Bytes) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	alarm, err := newThreadAlarm()
	if err != nil {
		return err
	}
	defer alarm.close()
	total, err := g.MemoryTotal()
	goal := total - amount
	// A group that grows meanwhile hides what it loses. So a rise ends the work, and so does the CPU time.
	deadline := threadTime() + amount.At(slowestReclaim) + shortestWrite
	for least := shortestWrite; err == nil && total > goal && threadTime() < deadline && least < longestWrite; {
		span := max(min(total-goal, amount).At(fastestReclaim), least)
		if err := alarm.ringEvery(span); err != nil {
			return err
		}
		began := threadTime()
		if err := g.write(Memory, g.tree.reclaimName(), "0"); !errors.Is(err, unix.EINTR) {
			return err
		}
		if worked := threadTime() - began; worked < span/2 {
			least *= 2
		}
		before := total
		total, err = g.MemoryTotal()
		if total > before+units.MiB {
			break
		}
	}
	return err
}

// threadTime returns the CPU time that the calling thread has used.
func threadTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now) // Every kernel has that clock.
	return time.Duration(now.Nano())
}

// threadAlarm is a POSIX timer that interrupts the thread which made it. Go takes its SIGURG for one of its own.
type threadAlarm int32

func newThreadAlarm() (threadAlarm, error) {
	const notifyThread = 4 // SIGEV_THREAD_ID
	event := struct {
		value                  uintptr
		signal, notify, thread int32
		_                      [48]byte
	}{signal: int32(unix.SIGURG), notify: notifyThread, thread: int32(unix.Gettid())}
	var alarm threadAlarm
	_, _, errno := unix.Syscall(unix.SYS_TIMER_CREATE, unix.CLOCK_MONOTONIC,
		uintptr(unsafe.Pointer(&event)), uintptr(unsafe.Pointer(&alarm)))
	if errno != 0 {
		return 0, fmt.Errorf("make a timer: %w", errno)
	}
	return alarm, nil
}

// ringEvery repeats, since one signal could come before the write has begun.
func (a threadAlarm) ringEvery(span time.Duration) error {
	every := unix.NsecToTimespec(span.Nanoseconds())
	setting := unix.ItimerSpec{Interval: every, Value: every}
	_, _, errno := unix.Syscall6(unix.SYS_TIMER_SETTIME, uintptr(a), 0, uintptr(unsafe.Pointer(&setting)), 0, 0, 0)
	if errno != 0 {
		return fmt.Errorf("set a timer: %w", errno)
	}
	return nil
}

func (a threadAlarm) close() {
	_, _, _ = unix.Syscall(unix.SYS_TIMER_DELETE, uintptr(a), 0, 0) // It fails only for a timer that is none.
}
