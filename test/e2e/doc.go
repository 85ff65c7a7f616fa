// Package e2e tests the agent on real nodes. See test/README.md.
package e2e
