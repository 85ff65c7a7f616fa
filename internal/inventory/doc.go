// Package inventory knows a node's pods: what the API server says of each, and where its cgroups are.
// It keeps no control state, and writes nothing. A change costs work for its own pod only.
package inventory
