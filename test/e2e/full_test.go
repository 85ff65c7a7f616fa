//go:build full

package e2e

func init() { full = true }
