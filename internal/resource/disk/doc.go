// Package disk is the part that keeps BE pods from making services and the node's daemons wait for a disk.
//
// Once a second it reads the counters of the disks, and of the cgroups that use them. Packages congestion and policy
// decide. This one puts the limits on BE pods' cgroups, and asks the other parts for what a limit cannot do.
package disk
