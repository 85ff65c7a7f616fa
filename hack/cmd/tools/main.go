package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"gleaner.dev/gleaner/hack/tools"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "tools:", err)
		os.Exit(1)
	}
}

func run(names []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	wanted, err := choose(names)
	if err != nil {
		return err
	}
	cache, err := tools.OpenCache(os.Stderr)
	if err != nil {
		return err
	}
	installed, err := cache.InstallAll(ctx, wanted...)
	if err != nil {
		return err
	}
	for _, tool := range wanted {
		if len(tool.Programs) == 0 {
			fmt.Println(installed[tool.Name].Dir)
		}
		for _, program := range tool.Programs {
			fmt.Println(installed[tool.Name].Path(program))
		}
	}
	return nil
}

func choose(names []string) ([]tools.Tool, error) {
	if len(names) == 0 {
		return tools.All(), nil
	}
	known := map[string][]tools.Tool{"namespace": tools.NamespaceNode(), "virtual": tools.VirtualNode()}
	for _, tool := range tools.All() {
		known[tool.Name] = []tools.Tool{tool}
	}
	var wanted []tools.Tool
	for _, name := range names {
		if known[name] == nil {
			return nil, fmt.Errorf("no tool is named %q; choose from %s", name,
				strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		}
		wanted = append(wanted, known[name]...)
	}
	return wanted, nil
}
