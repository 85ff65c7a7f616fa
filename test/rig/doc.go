// Package rig drives pods and the agent on a test node, for the end-to-end tests, the demo and the
// soak. It reads cgroups and the runtime's records by itself, not through the agent's packages, so
// that it can tell when those are wrong.
package rig
