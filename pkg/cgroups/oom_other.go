//go:build !linux

package cgroups

import (
	"errors"

	"gleaner.dev/gleaner/pkg/units"
)

// OOMWatch needs Linux.
type OOMWatch struct{}

// WatchOOM needs Linux.
func (*Group) WatchOOM() (*OOMWatch, error) { return nil, errors.ErrUnsupported }

// Fired needs Linux.
func (*OOMWatch) Fired(units.Bytes) bool { return false }

// Close needs Linux.
func (*OOMWatch) Close() {}
