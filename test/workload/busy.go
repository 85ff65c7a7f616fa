//go:build linux

package main

import (
	"context"
	"errors"
	"flag"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// In each step a busy pod computes, reads a block from the disk, and adds to its page cache. The steps are
// small, so that 110 such pods take less than one core.
const (
	busyStep    = 250 * time.Millisecond
	busyCompute = 500 * time.Microsecond
	busyStream  = 256 << 10
	// Every so many steps the read is of a whole MiB. The agent limits no pod that has never loaded the disk.
	stepsPerLargeRead = 8
	// streamSize is more than a pod's share of the page cache.
	streamSize = 1 << 30
)

// busyCommand sleeps until SIGUSR1, so that the same pods can be measured asleep and at work.
func busyCommand(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("busy", flag.ExitOnError)
	dir := flags.String("dir", ".", "a folder on a disk")
	cache := flags.Int64("cache", 0, "MiB of page cache to fill at once, on waking")
	if err := flags.Parse(args); err != nil {
		return err
	}
	debug.SetGCPercent(-1) // or the runtime collects every two minutes
	wake := make(chan os.Signal, 1)
	signal.Notify(wake, syscall.SIGUSR1)
	select {
	case <-ctx.Done():
		return nil
	case <-wake:
	}
	files, err := openBusyFiles(*dir)
	if err != nil {
		return err
	}
	for files.offset < *cache*mib {
		dieOn(files.stream())
	}
	ticks := time.Tick(busyStep)
	for step := 0; ctx.Err() == nil; step++ {
		burn(busyCompute)
		size := blockSize
		if step%stepsPerLargeRead == 0 {
			size = mib
		}
		_, err := files.direct.ReadAt(files.buffer[:size], 0)
		dieOn(errors.Join(err, files.stream()))
		<-ticks
	}
	return nil
}

// busyFiles are a file that is read past the cache, and a hole, which takes page cache and no disk.
type busyFiles struct {
	direct, hole *os.File
	offset       int64
	buffer       []byte
}

func openBusyFiles(dir string) (*busyFiles, error) {
	pod, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	direct, directErr := os.OpenFile(filepath.Join(dir, pod+".direct"), os.O_CREATE|os.O_RDWR|unix.O_DIRECT, 0o600)
	hole, holeErr := os.Create(filepath.Join(dir, pod+".hole"))
	if err := errors.Join(directErr, holeErr); err != nil {
		return nil, err
	}
	files := &busyFiles{direct: direct, hole: hole, buffer: aligned(mib)}
	_, err = direct.Write(files.buffer)
	// Without reading ahead, the cache grows evenly.
	return files, errors.Join(err, hole.Truncate(streamSize), unix.Fadvise(int(hole.Fd()), 0, 0, unix.FADV_RANDOM))
}

func (f *busyFiles) stream() error {
	_, err := f.hole.ReadAt(f.buffer[:busyStream], f.offset%streamSize)
	f.offset += busyStream
	return err
}
