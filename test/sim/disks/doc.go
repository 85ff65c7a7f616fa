// Package disks simulates a node's disks, with its services and best-effort (BE) pods, in steps of a second.
// It runs the agent's policies for them, on disks and numbers of pods that no test node has.
package disks
