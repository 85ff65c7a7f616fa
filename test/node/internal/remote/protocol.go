package remote

import (
	"errors"
	"syscall"
)

// Dir is the node's own folder, as processes on the node see it.
const Dir = "/var/lib/testnode"

// SocketName is the name, in [Dir], of the socket of the server in the node's namespaces.
const SocketName = "noded.sock"

// Layout tells the harness what the guard has made, and will remove.
type Layout struct {
	Dir     string   // the host's path of [Dir]
	Cgroups []string // the host's paths of the node's root cgroups
}

// A Command is a program to start on the node.
type Command struct {
	Argv  []string
	Env   []string // added to the server's
	Dir   string
	Stdin []byte
	Log   string // the file that output is appended to; empty for an unnamed one
}

// A Process is a started [Command].
type Process struct {
	ID  int // unlike the PID, never used again
	PID int
}

// A Result is what a finished [Command] printed, and its exit code: 128 plus the signal's number if
// a signal ended it.
type Result struct {
	Output   []byte
	ExitCode int
}

type none struct{ Unused bool } // gob refuses a struct with no fields

type writeRequest struct {
	Path string
	Data []byte
	Mode uint32
}

type walkRequest struct {
	Root  string
	Names []string
}

type signalRequest struct {
	ID     int
	Signal syscall.Signal
}

type reply[T any] struct {
	Value T
	Err   *nodeError
}

// A nodeError is a failure on the node. It keeps the errno, so that errors.Is works on it.
type nodeError struct {
	Message string
	Errno   syscall.Errno
}

func newNodeError(err error) *nodeError {
	if err == nil {
		return nil
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	return &nodeError{Message: err.Error(), Errno: errno}
}

func (e *nodeError) Error() string { return e.Message }

func (e *nodeError) Unwrap() error {
	if e.Errno == 0 {
		return nil
	}
	return e.Errno
}
