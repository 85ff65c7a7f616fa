//go:build linux

package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// The sizes of a read, of the file that is read, and of a line of the log.
const blockSize, tableSize, lineSize = 4 << 10, 32 << 20, 256

// aligned returns memory that direct I/O accepts.
func aligned(size int) []byte {
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	dieOn(err)
	return memory
}

// dieOn keeps a request that failed from passing for a quick one.
func dieOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "workload:", err)
		os.Exit(1)
	}
}

// randomReads fills a file. It returns a function that reads one of its blocks from the disk.
func randomReads(path string) (func(), error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR|unix.O_DIRECT, 0o644)
	if err != nil {
		return nil, err
	}
	table := aligned(tableSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(table) // It never fails.
	_, err = file.Write(table)
	blocks := sync.Pool{New: func() any { return new(aligned(blockSize)) }}
	return func() {
		block := blocks.Get().(*[]byte)
		_, err := file.ReadAt(*block, rand.N[int64](tableSize/blockSize)*blockSize)
		dieOn(err)
		blocks.Put(block)
	}, errors.Join(err, file.Sync(), unix.Munmap(table))
}

// syncedLines returns a function that appends a line to a file, and waits until it is on the disk.
func syncedLines(path string) (func(), error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_TRUNC|os.O_APPEND, 0o644)
	line := fmt.Appendf(nil, "%*s\n", lineSize-1, "a line")
	return func() {
		_, err := file.Write(line)
		dieOn(errors.Join(err, file.Sync()))
	}, err
}
