// Package kube is the agent's narrow view of the API server: its pods, its Node and its DaemonSet.
//
// It registers only those API groups. The generated clients register all of them, at a cost in
// memory on every node.
package kube
