package cgroups

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
	"k8s.io/utils/cpuset"

	"gleaner.dev/gleaner/internal/kernelfile"
)

// Group is one cgroup: a QoS class, a pod or a container. Once the cgroup is removed, its methods
// return errors that match [fs.ErrNotExist].
type Group struct {
	tree *Tree
	path string // relative to a mount
	dir  string
	open []openFile

	// inner is set for a container whose runtime runs it in a child cgroup.
	// innerIsKnown is set once there is no more need to look for that.
	isContainer  bool
	innerIsKnown bool
	inner        *Group

	// journal is set while one follows the group. Only then does memory hold anything.
	journal *Journal
	watch   watchID
	memory  memory

	// diskLimited is the last answer of DiskLimited.
	diskLimited []string

	// The last cpuset read, which rarely changes and is costly to parse.
	cpusText string
	cpus     cpuset.CPUSet
}

type openFile struct {
	name string
	fd   int
}

// Dir returns the group's directory in the hierarchy of [CPU], by which pods and containers are listed.
func (g *Group) Dir() string { return g.dir }

// containerDir matches <id>, crio-<id> and {cri-containerd,crio,docker}-<id>.scope, but not the
// crio-conmon-<id> that sits beside a CRI-O container.
var containerDir = regexp.MustCompile(`^(?:cri-containerd-|crio-|docker-)?([0-9a-f]{64})(?:\.scope)?$`)

// Containers returns the container cgroups of a pod, its sandbox included, by runtime id.
func (g *Group) Containers() (map[string]*Group, error) {
	names, err := subdirectories(g.Dir())
	if err != nil {
		return nil, err
	}
	containers := make(map[string]*Group, len(names))
	for _, name := range names {
		if id, container := g.ContainerNamed(name); container != nil {
			containers[id] = container
		}
	}
	return containers, nil
}

// ContainerNamed returns the container that a name in a pod's cgroup stands for, or nil if it stands for none.
func (g *Group) ContainerNamed(name string) (id string, container *Group) {
	match := containerDir.FindStringSubmatch(name)
	if match == nil {
		return "", nil
	}
	container = g.tree.group(filepath.Join(g.path, name))
	container.isContainer = true
	return match[1], container
}

// Close closes the files that the group keeps open, and takes it out of its [Journal]. The group
// stays usable.
func (g *Group) Close() {
	g.closeFiles()
	g.innerIsKnown = false
	if g.inner != nil {
		g.inner.Close()
		g.inner = nil
	}
	if g.journal != nil {
		g.journal.queue.remove(g.watch)
		g.journal.drop(g.watch)
	}
}

func (g *Group) closeFiles() {
	for _, file := range g.open {
		_ = unix.Close(file.fd) // Nothing was written through it.
	}
	g.open = nil
}

func (g *Group) closeFile(name string) {
	if i := slices.IndexFunc(g.open, func(file openFile) bool { return file.name == name }); i >= 0 {
		_ = unix.Close(g.open[i].fd) // Nothing was written through it.
		g.open = slices.Delete(g.open, i, i+1)
	}
}

func (g *Group) descriptor(c Controller, name string) (int, error) {
	for _, file := range g.open {
		if file.name == name {
			return file.fd, nil
		}
	}
	fd, err := unix.Open(g.file(c, name), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, g.fileError("open", c, name, err)
	}
	g.open = append(g.open, openFile{name, fd})
	return fd, nil
}

// buffers are large enough for memory.stat. The kernel would compute it anew for a second attempt.
var buffers = sync.Pool{New: func() any { return new(make([]byte, 4096)) }}

// read fills a buffer, which it enlarges if it must, and returns the file's trimmed content.
func (g *Group) read(c Controller, name string, buffer *[]byte) ([]byte, error) {
	fd, err := g.descriptor(c, name)
	if err != nil {
		return nil, err
	}
	for {
		n, err := kernelfile.ReadAt(fd, *buffer, 0)
		if err != nil {
			g.Close()
			return nil, g.fileError("read", c, name, err)
		}
		if n < len(*buffer) {
			return bytes.TrimSpace((*buffer)[:n]), nil
		}
		*buffer = make([]byte, 2*n)
	}
}

// parsed reads a file and parses it, naming the file and quoting its content if that fails.
// The text is valid only until parse returns.
func parsed[T any](g *Group, c Controller, name string, parse func([]byte) (T, error)) (T, error) {
	var zero T
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	text, err := g.read(c, name, buffer)
	if err != nil {
		return zero, err
	}
	value, err := parse(text)
	if err != nil {
		return zero, g.fileError("parse", c, name, fmt.Errorf("%q: %w", text, err))
	}
	return value, nil
}

func (g *Group) write(c Controller, name, value string) error {
	g.Refresh()
	fd, err := unix.Open(g.file(c, name), unix.O_WRONLY|unix.O_TRUNC|unix.O_CLOEXEC, 0)
	if err == nil {
		_, err = unix.Write(fd, []byte(value))
		err = errors.Join(err, unix.Close(fd))
	}
	if err != nil {
		return g.fileError("write "+strconv.Quote(value)+" to", c, name, err)
	}
	return nil
}

func (g *Group) fileError(op string, c Controller, name string, err error) error {
	if errors.Is(err, unix.ENODEV) { // What an open file says once its cgroup is removed.
		err = fs.ErrNotExist
	}
	return &fs.PathError{Op: op, Path: g.file(c, name), Err: err}
}

// parseCount parses a number that cannot be negative.
func parseCount(text []byte) (int64, error) {
	n, err := strconv.ParseUint(string(text), 10, 63)
	if err != nil {
		return 0, errors.New("not a count")
	}
	return int64(n), nil
}
