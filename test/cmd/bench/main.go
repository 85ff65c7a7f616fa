// Command bench measures Gleaner and its contenders on a real node. test/bench/README.md explains it.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"

	"gleaner.dev/gleaner/test/bench"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

func main() {
	o, err := parse(os.Args[1:], os.Stderr)
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	if err == nil {
		err = os.MkdirAll(o.out, 0o755)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	rig.Main(node.Options{Kind: o.kind, Kubernetes: node.Kubernetes137}, func(r *rig.Rig) {
		results := bench.Measure(r, o.plan, func(sofar bench.Results) { r.Must(save(sofar, o.out)) })
		r.Must(save(results, o.out))
		r.Logf("\n%s\nWritten to %s", results.Markdown(), o.out)
		r.Must(results.Lost(bench.Held))
	})
}

func save(results bench.Results, dir string) error {
	encoded, err := json.MarshalIndent(results, "", " ")
	write := func(name, text string) error { return os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644) }
	if results.Feedback != nil {
		err = errors.Join(err, write("feedback.svg", results.Feedback.SVG()))
	}
	return errors.Join(err, write("results.json", string(encoded)+"\n"), write("results.md", results.Markdown()),
		write("results.svg", results.SVG()), write("held.txt", results.Held()))
}
