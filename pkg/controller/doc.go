// Package controller is the agent's loop: observe, decide, apply, report.
//
// One goroutine owns all control state, and nothing slow runs on it: calls to the container runtime
// go through a work queue and come back as results. Every step compares what a cgroup holds with
// what it should hold and writes only a difference, so the same code admits a container, repairs
// drift and takes over from an agent that was killed.
//
// Nothing is changed before the ledger holds the value that it replaces.
package controller
