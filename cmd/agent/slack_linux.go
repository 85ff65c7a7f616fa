package main

import (
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// sysmonSlack is how late the kernel may wake sysmon, the thread that watches Go's scheduler. While any goroutine
	// runs, sysmon sleeps for 20 µs at a time. With the usual slack of 50 µs that took up to a fifth of the
	// agent's CPU time.
	sysmonSlack = time.Millisecond
	// workerThreads is about as many as the agent uses. A thread that is not among them may have sysmon's slack,
	// and a timer that it waits for is then up to that much later.
	workerThreads = 8
)

// calmSysmon raises the timer slack of sysmon, and not of the threads that wait for the agent's timers. A thread
// without capabilities can set only its own slack. So all threads get the new one, and the workers go back.
func calmSysmon() {
	usual, err := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
	if err != nil {
		return
	}
	_, _, errno := syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(sysmonSlack), 0)
	if errno != 0 { // A build with cgo cannot do this, and only costs more.
		return
	}
	onEachWorker(func() {
		_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(usual), 0, 0, 0) // The same call has just worked.
	})
}

// onEachWorker holds workerThreads threads at once. Go takes its idle ones first, and keeps all for later work.
func onEachWorker(do func()) {
	do() // Locking makes the thread that new ones are copied from, and it inherits from this one.
	var held, released sync.WaitGroup
	held.Add(workerThreads)
	for range workerThreads {
		released.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			do()
			held.Done()
			held.Wait()
		})
	}
	released.Wait()
}
