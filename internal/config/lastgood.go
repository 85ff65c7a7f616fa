package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"gleaner.dev/gleaner/internal/hold"
)

// The ledger shares the state directory, and passes over these names.
const lastGoodFile, lastGoodScratch = "last-good-config", "last-good-config.tmp"

// lastGood is the copy of a config file in a state directory. Its first line names that file: an
// agent that is given another one has no use for it.
type lastGood struct{ stateDir, of string }

func (l lastGood) header() []byte { return fmt.Appendf(nil, "# %q\n", l.of) }

func (l lastGood) load() (config Config, found bool) {
	text, err := os.ReadFile(filepath.Join(l.stateDir, lastGoodFile))
	text, isCopy := bytes.CutPrefix(text, l.header())
	if err != nil || !isCopy {
		return Config{}, false
	}
	config, err = Parse(text)
	return config, err == nil
}

func (l lastGood) save(text []byte) error {
	return hold.ReplaceFile(filepath.Join(l.stateDir, lastGoodFile), lastGoodScratch, append(l.header(), text...))
}

// RemoveLastGood takes the last good config out of a state directory, if it is there.
func RemoveLastGood(stateDir string) error {
	for _, name := range []string{lastGoodFile, lastGoodScratch} {
		err := os.Remove(filepath.Join(stateDir, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("remove the last good config: %w", err)
		}
	}
	return nil
}
