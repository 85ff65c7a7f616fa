// Package kernelfile reads the files that the kernel computes, in /proc and in cgroups, at the least cost.
//
// A file stays open between readings, and Go's scheduler is not told of the system calls. An ordinary call wakes the
// runtime's monitor thread, which then polls every 20 µs until the agent sleeps again. In a tick of 120 reads, that
// took 0.3 ms of CPU time and ten more context switches. Use the package only for files whose reads wait for no device.
package kernelfile
