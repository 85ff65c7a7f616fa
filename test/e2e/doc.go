// Package e2e tests the agent on real nodes. See docs/testing.md.
package e2e
