// Package memory measures what becomes of a service, and of BE work, on a node that runs out of memory.
// The kubelet limits kubepods meanwhile, so that the machine never does.
package memory
