package ledger

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

const (
	formatVersion   = 1
	podPrefix       = "pod-"
	suffix          = ".json"
	correctionsFile = "qos.json"
	scratchFile     = "writing.tmp"
)

// ErrNewerFormat means that a later release wrote the ledger.
var ErrNewerFormat = errors.New("written by a newer Gleaner: run that version, or its `gleaner restore`")

// Ledger is a state directory. Only the holder of its [Lock] may use it.
type Ledger struct {
	Dir string
}

// Contents is what a ledger holds. Pods are keyed by the id of their cgroup.
type Contents struct {
	Pods        map[string]*Pod
	Corrections Corrections
	// Damaged says, for each pod whose file cannot be read, why not. The key of qos.json is "".
	Damaged map[string]error
	// Partial is filled in by [Contents.Recover].
	Partial map[string]bool
}

// Load reads the whole ledger. A directory that does not exist holds nothing.
func (l Ledger) Load() (Contents, error) {
	contents := Contents{Pods: map[string]*Pod{}, Corrections: Corrections{}, Damaged: map[string]error{}}
	files, err := os.ReadDir(l.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return contents, fmt.Errorf("read the ledger: %w", err)
	}
	for _, file := range files {
		var id string
		var err error
		switch name := file.Name(); {
		case name == scratchFile:
			_ = l.remove(name) // A write that was cut short. The next one replaces it anyway.
		case name == correctionsFile:
			var corrections Corrections
			if corrections, err = read(filepath.Join(l.Dir, name), decode[Corrections]); err == nil && corrections != nil {
				contents.Corrections = corrections
			}
		case strings.HasPrefix(name, podPrefix) && strings.HasSuffix(name, suffix):
			if id, err = url.PathUnescape(name[len(podPrefix) : len(name)-len(suffix)]); err != nil {
				continue // Not a name that this package makes.
			}
			var pod *Pod
			if pod, err = read(filepath.Join(l.Dir, name), decodePod); err == nil {
				contents.Pods[id] = pod
			}
		}
		if errors.Is(err, ErrNewerFormat) {
			return contents, err
		} else if err != nil {
			contents.Damaged[id] = err
		}
	}
	return contents, nil
}

// SavePod writes a pod's record, or removes it if pod is nil.
func (l Ledger) SavePod(id string, pod *Pod) error {
	name := podPrefix + url.PathEscape(id) + suffix
	if pod == nil {
		return l.remove(name)
	}
	return save(l, name, pod)
}

// SaveCorrections writes the QoS weights, or removes their file if there are none.
func (l Ledger) SaveCorrections(corrections Corrections) error {
	if len(corrections) == 0 {
		return l.remove(correctionsFile)
	}
	return save(l, correctionsFile, corrections)
}

type envelope struct {
	Version int             `json:"version"`
	CRC32   uint32          `json:"crc32"`
	Data    json.RawMessage `json:"data"`
}

func save[T *Pod | Corrections](l Ledger, name string, value T) error {
	text, err := encode(value)
	if err != nil {
		return err
	}
	scratch := filepath.Join(l.Dir, scratchFile)
	if err = os.WriteFile(scratch, text, 0o600); err == nil {
		err = os.Rename(scratch, filepath.Join(l.Dir, name))
	}
	if err != nil {
		return errors.Join(fmt.Errorf("write the ledger: %w", err), l.remove(scratchFile))
	}
	return nil
}

func (l Ledger) remove(name string) error {
	if err := os.Remove(filepath.Join(l.Dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("write the ledger: %w", err)
	}
	return nil
}

func read[T *Pod | Corrections](path string, decode func([]byte) (T, error)) (T, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	value, err := decode(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return value, nil
}

func encode[T *Pod | Corrections](value T) ([]byte, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return json.Marshal(envelope{Version: formatVersion, CRC32: crc32.ChecksumIEEE(data), Data: data})
}

func decode[T *Pod | Corrections](text []byte) (T, error) {
	var e envelope
	// The version comes first: a newer format may give the other fields other types.
	switch err := json.Unmarshal(text, &e); {
	case e.Version > formatVersion:
		return nil, fmt.Errorf("format %d, %w", e.Version, ErrNewerFormat)
	case err != nil:
		return nil, err
	case e.Version != formatVersion:
		return nil, errors.New("no format version")
	case e.CRC32 != crc32.ChecksumIEEE(e.Data):
		return nil, errors.New("the checksum does not match")
	}
	var value T
	err := json.Unmarshal(e.Data, &value)
	return value, err
}

func decodePod(text []byte) (*Pod, error) {
	pod, err := decode[*Pod](text)
	if err != nil {
		return nil, err
	}
	if pod == nil {
		return nil, errors.New("the record is empty")
	}
	if pod.Containers == nil {
		pod.Containers = map[string]*Container{}
	}
	for id, c := range pod.Containers {
		if c == nil || c.Own.Period <= 0 {
			return nil, fmt.Errorf("container %q has no period", id)
		}
	}
	return pod, nil
}
