// Package remote reads files, runs programs and opens connections on a test node. It holds both
// ends: the server that runs on the node, and the client in the test process.
//
// Each call is an HTTP request with gob bodies. The server trusts every caller, so it listens only
// on a socket in a private folder or inside the node's own network.
package remote
