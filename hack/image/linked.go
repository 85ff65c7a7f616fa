package image

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Linked lists a program, for /bin, and the shared libraries that it loads. Those that the host
// lacks are looked for in libraryFolders.
func Linked(ctx context.Context, program string, libraryFolders []string) ([]File, error) {
	ldd := exec.CommandContext(ctx, "ldd", program)
	ldd.Env = append(os.Environ(), "LD_LIBRARY_PATH="+strings.Join(libraryFolders, ":"))
	output, err := ldd.CombinedOutput()
	if err != nil || strings.Contains(string(output), "not found") {
		return nil, fmt.Errorf("find the libraries of %s: %v\n%s", program, err, output)
	}
	files := []File{{Path: "/bin/" + filepath.Base(program), From: program}}
	for _, match := range sharedLibrary.FindAllStringSubmatch(string(output), -1) {
		library := File{Path: "/lib/" + filepath.Base(match[1]), From: match[1]}
		if strings.HasPrefix(filepath.Base(library.From), "ld-") { // The program names its loader by path.
			library.Path = library.From
		}
		files = append(files, library)
	}
	return files, nil
}
