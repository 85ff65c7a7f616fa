//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// xattrsCommand prints each folder at and below some others that has a user's extended attribute, with its name.
func xattrsCommand(_ context.Context, dirs []string) error {
	names := make([]byte, 64<<10)
	visit := func(path string, entry fs.DirEntry, err error) error {
		size := 0
		if err == nil && entry.IsDir() {
			size, err = unix.Listxattr(path, names)
		}
		if errors.Is(err, fs.ErrNotExist) && entry != nil { // A cgroup may go during the walk.
			return nil
		}
		if err != nil {
			return fmt.Errorf("list the attributes of %s: %w", path, err)
		}
		for name := range strings.SplitSeq(string(names[:size]), "\x00") {
			if strings.HasPrefix(name, "user.") {
				fmt.Println(path, name)
			}
		}
		return nil
	}
	var errs []error
	for _, dir := range dirs {
		errs = append(errs, filepath.WalkDir(dir, visit))
	}
	return errors.Join(errs...)
}
