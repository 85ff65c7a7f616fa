//go:build !linux

package cgroups

import "errors"

type writeQueue struct{}

func newWriteQueue() (*writeQueue, error) { return nil, errors.ErrUnsupported }

func (*writeQueue) add(string) (watchID, error)    { return 0, errors.ErrUnsupported }
func (*writeQueue) remove(watchID)                 {}
func (*writeQueue) close()                         {}
func (*writeQueue) drain(func(watchID, bool)) bool { return false }
