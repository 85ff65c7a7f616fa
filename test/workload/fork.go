//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"
)

// forkCommand never waits for its children, so each keeps its PID once it has ended.
func forkCommand(ctx context.Context) error {
	refused := false
	for ctx.Err() == nil {
		_, err := syscall.ForkExec("/bin/true", []string{"true"}, nil)
		switch {
		case errors.Is(err, syscall.EAGAIN):
			if !refused {
				fmt.Println("a fork was refused")
			}
			refused = true
			time.Sleep(10 * time.Millisecond)
		case err != nil:
			return fmt.Errorf("start /bin/true: %w", err)
		}
	}
	return nil
}
