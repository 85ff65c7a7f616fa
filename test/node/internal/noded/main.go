//go:build linux

package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"

	"gleaner.dev/gleaner/test/node/internal/remote"
)

// self names this program even when its file has been replaced or hidden by a mount.
const self = "/proc/self/exe"

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "noded:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	switch {
	case len(args) == 1 && args[0] == "guard":
		return guard()
	case len(args) == 2 && args[0] == "enter" && os.Getpid() == 1:
		return enter(args[1])
	case len(args) == 2 && args[0] == "init" && os.Getpid() == 1:
		return initNode(args[1])
	case len(args) == 2 && args[0] == "load":
		return showOwnLoad(args[1])
	case len(args) == 3 && args[0] == "serve":
		listener, err := net.Listen(args[1], args[2])
		if err != nil {
			return err
		}
		if err := keepTimestampsOn(); err != nil {
			return err
		}
		return remote.Serve(listener)
	}
	return errors.New("this program is started by package test/node, not by hand")
}

// keepTimestampsOn leaves a socket open that asks for them. The kernel patches its own code when the first such socket
// comes and the last one goes, as with each run of a load. Under emulation that has crashed the guest.
func keepTimestampsOn() error {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_DGRAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	return syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_TIMESTAMPNS, 1)
}
