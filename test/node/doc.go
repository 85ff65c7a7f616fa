// Package node runs one real Kubernetes node, with its control plane and InfluxDB, for the tests,
// the demo and the soak.
//
// Everything runs in namespaces and cgroups of the node's own, with no route out. All of it ends
// with [Node.Close] or with the calling process, however that ends. Several nodes can run at once.
// Paths and addresses are the node's unless a comment says otherwise. The working directory must
// be inside this module, whose programs the harness builds. See test/README.md.
package node
