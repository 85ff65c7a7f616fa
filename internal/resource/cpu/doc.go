// Package cpu is the part that holds BE pods back in CPU time.
//
// It has three means. The idle class lets a waking HP thread go ahead of BE threads. The weights of the
// QoS cgroups are corrected, since that class ranks a pod only among its siblings. And each container
// has a quota, which bounds how full the node gets.
//
// A tick reads the node (observe.go), has package policy decide, and then moves each pod one step
// towards being held or released (enforce.go). Every step compares what a cgroup holds with what it
// should hold, so the same code admits a container, repairs drift and takes over from a killed agent.
package cpu
