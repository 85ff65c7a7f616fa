// Package cgroups finds the cgroups of Kubernetes pods and containers, for any controller, and reads
// and writes their CPU controls.
//
// [Open] detects the layout: cgroup v1, hybrid or v2, the cgroupfs or the systemd driver, and a
// kubepods cgroup that is nested, as in kind. Nothing is configured.
//
// A [Group] keeps the files that it has read open, which makes the next read ten times cheaper.
// Close it when done. A Group is not safe for concurrent use.
//
// A [Journal] saves most reads of a loop that checks the same controls again and again.
package cgroups
