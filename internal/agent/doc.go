// Package agent wires the tracker, the controller and the stats into a running agent, and decides
// on exit whether to release the node or to leave it to a successor.
package agent
