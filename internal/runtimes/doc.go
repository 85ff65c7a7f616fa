// Package runtimes talks to the node's container runtime: containerd and CRI-O through CRI, and
// Docker Engine through its own API.
package runtimes
