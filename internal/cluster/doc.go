// Package cluster acts on the cluster: it keeps the node's label and its offers, evicts BE
// pods and writes Events. It works from the controller's records, away from the loop's goroutine.
package cluster
