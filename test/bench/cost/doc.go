// Package cost measures what a node agent costs on a full node, in turns with another build of it, and how soon
// Gleaner puts a pod into the idle class. It needs a namespace node, whose clock is the caller's.
package cost
