// Package disk is the part that keeps BE pods from making services wait for a disk.
//
// Once a second it reads the disks' counters, and those of the pods that use them. Package policy
// decides for each disk; this one puts the limits on BE pods' cgroups.
package disk
