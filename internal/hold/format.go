package hold

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
)

const (
	formatVersion = 1
	scratchFile   = "writing.tmp"
)

// errNewerFormat means that a later release wrote the ledger.
var errNewerFormat = errors.New("written by a newer Gleaner: run that version, or its `gleaner restore`")

type envelope struct {
	Version int             `json:"version"`
	CRC32   uint32          `json:"crc32"`
	Data    json.RawMessage `json:"data"`
}

func encode[R any](record *R) ([]byte, error) {
	data, err := json.Marshal(record)
	if err != nil {
		return nil, err
	}
	return json.Marshal(envelope{Version: formatVersion, CRC32: crc32.ChecksumIEEE(data), Data: data})
}

// decode leaves it to R's own decoding to refuse data that is not safe to use.
func decode[R any](text []byte, from string) (record *R, err error) {
	var e envelope
	// The version comes first: a newer format may give the other fields other types.
	switch err = json.Unmarshal(text, &e); {
	case e.Version > formatVersion:
		err = fmt.Errorf("format %d, %w", e.Version, errNewerFormat)
	case err != nil:
	case e.Version != formatVersion:
		err = errors.New("no format version")
	case e.CRC32 != crc32.ChecksumIEEE(e.Data):
		err = errors.New("the checksum does not match")
	default:
		if err = json.Unmarshal(e.Data, &record); err == nil && record == nil {
			err = errors.New("the record is empty")
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", from, err)
	}
	return record, nil
}

func replaceFile(path string, text []byte) error {
	scratch := filepath.Join(filepath.Dir(path), scratchFile)
	err := os.WriteFile(scratch, text, 0o600)
	if err == nil {
		err = os.Rename(scratch, path)
	}
	if err != nil {
		_ = os.Remove(scratch) // It may never have been made.
	}
	return err
}
