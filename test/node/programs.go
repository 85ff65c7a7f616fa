package node

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"gleaner.dev/gleaner/hack/image"
	"gleaner.dev/gleaner/hack/tools"
)

// programs holds the module's programs that this process has built, by command. Every node gets the same.
var programs sync.Map

// buildProgram returns one of this module's commands, such as "cmd/agent". It is built in the cache, where go build
// finds it up to date the next time.
func buildProgram(ctx context.Context, cache *tools.Cache, command string) ([]byte, error) {
	name := filepath.Base(command)
	unlock, err := cache.Lock(ctx, "build-"+name)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if content, built := programs.Load(command); built {
		return content.([]byte), nil
	}
	path := filepath.Join(cache.Dir, "build", name)
	if err := image.Build(ctx, command, runtime.GOARCH, "dev", path); err != nil {
		return nil, err
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	programs.Store(command, content)
	return content, nil
}

// LoadProgram builds one of this module's commands, such as "test/webhook", and puts it at a path of the node.
func (n *Node) LoadProgram(ctx context.Context, command, path string) error {
	content, err := buildProgram(ctx, n.cache, command)
	if err != nil {
		return err
	}
	// A program that is running can be removed, but not overwritten.
	if _, err := n.Run(ctx, "rm", "-f", path); err != nil {
		return err
	}
	return n.worker.WriteFile(ctx, path, content, 0o755)
}
