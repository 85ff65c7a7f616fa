//go:build linux

package main

import (
	"math/rand/v2"
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// pagesPerRequest is how many pages of a mapped file a request reads.
const pagesPerRequest = 8

// lookups maps a file and faults it in. It returns a function that reads some of its pages at random.
func lookups(path string) (func(), error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	data, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	var sum atomic.Int64 // It keeps the reads from being optimised away.
	for at := 0; at < len(data); at += os.Getpagesize() {
		sum.Add(int64(data[at]))
	}
	return func() {
		for range pagesPerRequest {
			sum.Add(int64(data[rand.N(len(data))]))
		}
	}, unix.Madvise(data, unix.MADV_RANDOM)
}
