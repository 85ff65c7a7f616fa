//go:build linux

package main

import (
	"context"
	"flag"
	"fmt"
	"runtime"
	"sync"
	"syscall"
	"time"
	"unsafe"
)

func spinCommand(terminated context.Context, args []string) error {
	flags := flag.NewFlagSet("spin", flag.ExitOnError)
	threads := flags.Int("threads", runtime.NumCPU(), "how many threads spin")
	duration := flags.Duration("for", 0, "how long to spin; 0 is until SIGTERM")
	shutdown := flags.Duration("shutdown-cpu", 0, "CPU time to burn after SIGTERM")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *threads < 0 {
		return fmt.Errorf("-threads is %d: it must be 0 or more", *threads)
	}

	ctx := terminated
	if *duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, *duration)
		defer cancel()
	}
	runtime.GOMAXPROCS(*threads + 1) // the spare one takes signals and timers
	var spinners sync.WaitGroup
	for range *threads {
		spinners.Go(func() {
			for ctx.Err() == nil {
				churn()
			}
		})
	}
	<-ctx.Done()
	spinners.Wait()
	if terminated.Err() != nil {
		burn(*shutdown)
	}
	return nil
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
