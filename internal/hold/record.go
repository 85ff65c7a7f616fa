package hold

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"gleaner.dev/gleaner/pkg/cgroups"
)

// Record is one file of the ledger. It has a copy in an extended attribute of the cgroup that it is
// about. The copy ends with that cgroup, and proves that it was Gleaner that changed it, whatever has
// become of the state directory. Cgroups take such attributes from Linux 5.7.
type Record[R any] struct {
	// Data is nil while nothing is held. After changing it, call Changed.
	Data *R
	// Lost is set if something was held, and the record of it cannot be read.
	Lost bool
	entry
}

// entry is the side of a record that does not depend on its data.
type entry struct {
	// Name is for the log.
	Name string

	holder          *Holder
	path, attribute string
	inFolder        bool
	group           *cgroups.Group
	encode          func() ([]byte, error)
	unsaved         bool
	drift           driftLog
}

// Exists reports whether anything is left to give back.
func (r *Record[R]) Exists() bool { return r.Data != nil || r.Lost }

// Begin saves a record's first data. If that fails, the record stays empty.
func (r *Record[R]) Begin(data *R) error {
	r.Data, r.unsaved = data, true
	err := r.Save()
	if err != nil {
		_ = r.Drop() // Only the copy can be there.
		r.Data, r.unsaved = nil, false
	}
	return err
}

// Changed notes that the ledger is behind the data.
func (e *entry) Changed() { e.unsaved = true }

// Save brings the file and the copy up to date, if they are not. Its error never passes for that of a
// cgroup that has gone.
func (e *entry) Save() error {
	if !e.unsaved {
		return nil
	}
	text, err := e.encode()
	if err != nil {
		return err
	}
	err = ReplaceFile(e.path, scratchFile, text)
	if e.inFolder && errors.Is(err, fs.ErrNotExist) {
		_ = os.Mkdir(filepath.Dir(e.path), 0o700) // If it cannot be made, the write says so.
		err = ReplaceFile(e.path, scratchFile, text)
	}
	uncopied := unix.Setxattr(e.group.Dir(), e.attribute, text, 0)
	if uncopied != nil {
		e.removeCopy() // The file stands alone, and no older copy may stay.
	}
	e.unsaved = err != nil
	if e.unsaved {
		return errors.New("write the ledger: " + err.Error())
	}
	return nil
}

func (e *entry) removeCopy() {
	if e.group != nil {
		_ = unix.Removexattr(e.group.Dir(), e.attribute) // There may be none, or no cgroup.
	}
}

// Drop takes the record out of the ledger. A part's folder goes with its last record.
func (r *Record[R]) Drop() error {
	r.removeCopy()
	if err := UnlessGone(os.Remove(r.path)); err != nil {
		return fmt.Errorf("write the ledger: %w", err)
	}
	if r.inFolder {
		_ = unix.Rmdir(filepath.Dir(r.path)) // It fails while there are others.
	}
	r.Data, r.Lost, r.unsaved = nil, false, false
	return nil
}

// Release is Drop for a pod that has all its own values back.
func (r *Record[R]) Release() error {
	err := r.Drop()
	if err == nil {
		r.holder.count(&r.holder.counts.Releases)
		r.holder.log.Info("released a pod", "pod", r.Name)
	}
	return err
}

// load reads the file or, failing that, the copy, and reports whether it took the copy. It fails only
// for a newer format.
func (r *Record[R]) load(buffer []byte) (recovered bool, err error) {
	text, err := os.ReadFile(r.path)
	if err == nil {
		r.Data, err = decode[R](text, r.path)
	}
	if errors.Is(err, errNewerFormat) {
		return false, err
	}
	r.Lost = UnlessGone(err) != nil
	if r.Lost {
		r.holder.log.Warn("a file of the ledger is damaged", "error", err)
	}
	if r.group == nil {
		return false, nil
	}
	var copied *R
	size, err := unix.Getxattr(r.group.Dir(), r.attribute, buffer)
	if err == nil {
		copied, err = decode[R](buffer[:size], r.attribute+" of "+r.group.Dir())
	}
	if errors.Is(err, errNewerFormat) {
		return false, err
	}
	lacksOne := (r.Data == nil) != (copied == nil)
	r.unsaved = lacksOne && !errors.Is(err, errors.ErrUnsupported) && r.holder.tree.Writable()
	recovered = r.Data == nil && copied != nil
	if recovered {
		r.Data, r.Lost = copied, false
	}
	return recovered, nil
}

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
	err = json.Unmarshal(text, &e)
	// The version comes first: a newer format may give the other fields other types.
	switch {
	case e.Version > formatVersion:
		err = fmt.Errorf("format %d, %w", e.Version, errNewerFormat)
	case err != nil:
	case e.Version != formatVersion:
		err = errors.New("no format version")
	case e.CRC32 != crc32.ChecksumIEEE(e.Data):
		err = errors.New("the checksum does not match")
	default:
		err = json.Unmarshal(e.Data, &record)
		if err == nil && record == nil {
			err = errors.New("the record is empty")
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", from, err)
	}
	return record, nil
}

// ReplaceFile writes a file whole or not at all, by way of a scratch file beside it.
func ReplaceFile(path, scratch string, text []byte) error {
	scratch = filepath.Join(filepath.Dir(path), scratch)
	err := os.WriteFile(scratch, text, 0o600)
	if err == nil {
		err = os.Rename(scratch, path)
	}
	if err != nil {
		_ = os.Remove(scratch) // It may never have been made.
	}
	return err
}
