//go:build !linux

package cgroups

import (
	"errors"

	"gleaner.dev/gleaner/pkg/units"
)

func (*Group) emptyInPart(units.Bytes) error { return errors.ErrUnsupported }
