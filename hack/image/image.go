package image

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// An Image is a Linux image of one layer.
type Image struct {
	Tag        string
	Arch       string // as GOARCH names it
	Entrypoint []string
	Cmd        []string
	Env        []string
	Files      []File
}

// A File is one entry of an image. With neither From nor LinkTo, it is an empty folder that all may
// write to.
type File struct {
	Path   string // in the image
	From   string // a file or a whole folder to copy from the host
	LinkTo string // the target of a symbolic link
}

// Write writes the image's archive. The same files give the same bytes.
func (i Image) Write(archive string) error {
	tag, err := name.NewTag(i.Tag)
	if err != nil {
		return fmt.Errorf("%q is not an image tag such as gleaner:dev: %w", i.Tag, err)
	}
	layer, err := i.layer()
	if err != nil {
		return fmt.Errorf("pack the files of %s: %w", i.Tag, err)
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: i.Arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: i.Entrypoint, Cmd: i.Cmd, Env: i.Env},
	})
	if err != nil {
		return fmt.Errorf("configure %s: %w", i.Tag, err)
	}
	whole, err := mutate.AppendLayers(base, layer)
	if err != nil {
		return fmt.Errorf("assemble %s: %w", i.Tag, err)
	}
	if err := tarball.WriteToFile(archive, tag, whole); err != nil {
		return fmt.Errorf("write the archive of %s: %w", i.Tag, err)
	}
	return nil
}

func (i Image) layer() (v1.Layer, error) {
	var packed bytes.Buffer
	writer := layerWriter{tar: tar.NewWriter(&packed), folders: map[string]bool{".": true}}
	for _, file := range i.Files {
		if err := writer.add(file); err != nil {
			return nil, err
		}
	}
	if err := writer.tar.Close(); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil }
	// Archives are imported where they are made, so time matters more than size.
	return tarball.LayerFromOpener(open, tarball.WithCompressionLevel(gzip.NoCompression))
}

type layerWriter struct {
	tar     *tar.Writer
	folders map[string]bool // those already written
}

func (w layerWriter) add(file File) error {
	entry := strings.TrimPrefix(path.Clean(file.Path), "/")
	switch {
	case file.LinkTo != "":
		return w.write(tar.Header{Typeflag: tar.TypeSymlink, Name: entry, Linkname: file.LinkTo, Mode: 0o777}, nil)
	case file.From == "":
		return w.folder(entry, 0o1777)
	}
	root, err := filepath.EvalSymlinks(file.From)
	if err != nil {
		return err
	}
	return filepath.Walk(root, func(source string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		return w.copy(path.Join(entry, strings.TrimPrefix(source, root)), source, info.Mode())
	})
}

func (w layerWriter) copy(entry, source string, mode fs.FileMode) error {
	switch mode.Type() {
	case fs.ModeDir:
		return w.folder(entry, 0o755)
	case fs.ModeSymlink:
		target, err := os.Readlink(source)
		if err != nil {
			return err
		}
		return w.add(File{Path: entry, LinkTo: target})
	}
	content, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	header := tar.Header{Typeflag: tar.TypeReg, Name: entry, Size: int64(len(content)), Mode: 0o644}
	if mode&0o100 != 0 {
		header.Mode = 0o755
	}
	return w.write(header, content)
}

func (w layerWriter) folder(entry string, mode int64) error {
	if w.folders[entry] {
		return nil
	}
	w.folders[entry] = true
	return w.write(tar.Header{Typeflag: tar.TypeDir, Name: entry, Mode: mode}, nil)
}

func (w layerWriter) write(header tar.Header, content []byte) error {
	if err := w.folder(path.Dir(header.Name), 0o755); err != nil {
		return err
	}
	if err := w.tar.WriteHeader(&header); err != nil {
		return err
	}
	_, err := w.tar.Write(content)
	return err
}
