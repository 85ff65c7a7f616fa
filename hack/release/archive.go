package release

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"os"
)

// writeArchive packs the program, the link that makes it a kubectl plugin, and the licence. The same
// files give the same bytes.
func writeArchive(path, program, license string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	zipped := gzip.NewWriter(file)
	archive := tar.NewWriter(zipped)
	add := func(name, from string, mode int64) error {
		content, err := os.ReadFile(from)
		if err != nil {
			return err
		}
		header := &tar.Header{Name: name, Mode: mode, Size: int64(len(content))}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		_, err = archive.Write(content)
		return err
	}
	link := &tar.Header{Typeflag: tar.TypeSymlink, Name: "kubectl-gleaner", Linkname: "gleaner", Mode: 0o777}
	return errors.Join(
		add("gleaner", program, 0o755),
		archive.WriteHeader(link),
		add("LICENSE", license, 0o644),
		archive.Close(), zipped.Close(), file.Close(),
	)
}
