//go:build linux

package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"runtime"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"gleaner.dev/gleaner/test/workload/report"
)

func spinCommand(terminated context.Context, args []string) error {
	flags := flag.NewFlagSet("spin", flag.ExitOnError)
	threads := flags.Int("threads", runtime.NumCPU(), "how many threads spin")
	duration := flags.Duration("for", 0, "how long to spin; 0 is until SIGTERM")
	shutdown := flags.Duration("shutdown-cpu", 0, "CPU time to burn after SIGTERM")
	var s spinner
	flags.IntVar(&s.mebibytes, "stream", 0, "MiB of memory that each thread copies over and over, and does not compute")
	flags.BoolVar(&s.pinned, "pin", false, "keep each thread on a CPU of its own")
	flags.DurationVar(&s.job, "cpu", 0, "CPU time after which each thread is done; 0 is never")
	flags.StringVar(&s.script, "script", "", "a script's file: spin only in the turns of -side")
	flags.StringVar(&s.side, "side", "", "the side in the script")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *threads < 0 || s.mebibytes < 0 {
		return fmt.Errorf("-threads is %d and -stream is %d: both must be 0 or more", *threads, s.mebibytes)
	}

	ctx := terminated
	if *duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, *duration)
		defer cancel()
	}
	runtime.GOMAXPROCS(*threads + 1) // the spare one takes signals and timers
	var spinners sync.WaitGroup
	for i := range *threads {
		spinners.Go(func() { s.run(ctx, i) })
	}
	if s.job == 0 {
		<-ctx.Done()
	}
	spinners.Wait()
	if terminated.Err() != nil {
		burn(*shutdown)
	}
	return nil
}

// spinner is what each thread does. The flags describe its fields.
type spinner struct {
	mebibytes    int
	pinned       bool
	job          time.Duration
	script, side string
}

func (s spinner) run(ctx context.Context, thread int) {
	work := churn
	if s.mebibytes > 0 {
		work = streamer(s.mebibytes)
	}
	if s.script != "" {
		work = inTurns(work, s.script, report.Side(s.side))
	}
	if s.job > 0 || s.pinned {
		runtime.LockOSThread()
	}
	if s.pinned {
		pin(thread)
	}
	for end := threadCPUTime() + s.job; ctx.Err() == nil && (s.job == 0 || threadCPUTime() < end); {
		work()
	}
}

// pin keeps the calling thread on the nth of the CPUs that it may use, if there are that many.
func pin(n int) {
	var allowed, one unix.CPUSet
	_ = unix.SchedGetaffinity(0, &allowed) // Without it the thread stays free, as it does past the last CPU.
	for id, left := 0, allowed.Count(); left > 0; id++ {
		if allowed.IsSet(id) {
			left--
			if allowed.Count()-left == n+1 {
				one.Set(id)
				_ = unix.SchedSetaffinity(0, &one)
			}
		}
	}
}

// streamer returns a function that copies the next piece of a buffer too large for the caches.
func streamer(mebibytes int) func() {
	const piece = 64 << 10
	buffer := bytes.Repeat([]byte{1}, mebibytes<<20)
	half, at := len(buffer)/2, 0
	return func() {
		copy(buffer[at:at+piece], buffer[half+at:])
		at = (at + piece) % half
	}
}

// burn uses that much CPU time, however long the scheduler makes it take.
func burn(cpu time.Duration) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for end := threadCPUTime() + cpu; threadCPUTime() < end; {
		churn()
	}
}

// churn computes for some microseconds.
func churn() {
	x := uint64(1)
	for range 5000 {
		x = x*3 ^ x>>7
	}
	runtime.KeepAlive(x) // or the compiler drops the work
}

func threadCPUTime() time.Duration {
	const clockThreadCPUTime = 3
	var now syscall.Timespec
	// This fails only for an unknown clock or a bad pointer.
	_, _, _ = syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, clockThreadCPUTime, uintptr(unsafe.Pointer(&now)), 0)
	return time.Duration(now.Nano())
}
