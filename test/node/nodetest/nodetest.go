package nodetest

import (
	"os"
	"testing"

	"gleaner.dev/gleaner/test/node"
)

// Require skips the test, with the reason, if a node of that kind can't run here. With CI=true it
// fails the test instead, so that CI can't pass without having run it.
func Require(t testing.TB, kind node.Kind) {
	t.Helper()
	err := node.Unavailable(kind)
	if err == nil {
		return
	}
	if os.Getenv("CI") == "true" {
		t.Fatalf("CI may not skip this test: %v", err)
	}
	t.Skip(err)
}

// Start boots a node for the length of one test, and prints its logs if the test fails.
func Start(t testing.TB, options node.Options) *node.Node {
	t.Helper()
	if options.Kind == "" {
		options.Kind = node.Namespace
	}
	Require(t, options.Kind)
	if options.Progress == nil {
		options.Progress = t.Output()
	}
	n, err := node.Start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(n.Logs(t.Context()))
		}
		if err := n.Close(); err != nil {
			t.Error(err)
		}
	})
	return n
}
