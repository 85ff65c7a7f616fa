//go:build linux

// Command noded makes a test node's namespaces, serves the harness inside them, and removes them.
// It runs as a chain of four roles, each started by the one before:
//
//	guard   stays on the host. It makes the node's folder and cgroups, and removes them when its
//	        standard input closes, which happens however the test process ends.
//	enter   is born in the new namespaces, and joins the cgroups.
//	init    is the node's PID 1: it mounts, and reaps. Its death ends every process of the node.
//	serve   answers the harness. The virtual node's guest runs this role alone.
//
// A fifth role, load, keeps a /proc/stat for a node that is to see only its own load.
package main
