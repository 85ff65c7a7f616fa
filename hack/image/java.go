package image

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

const javaProgram = `public class CPUs {
    public static void main(String[] args) throws InterruptedException {
        int cpus = Runtime.getRuntime().availableProcessors();
        System.out.println("cpus=".concat(Integer.toString(cpus)));
        Thread.sleep(Long.MAX_VALUE);
    }
}
`

// sharedLibrary matches a path in ldd's output, as in "libz.so.1 => /lib/libz.so.1 (0x7f23)".
var sharedLibrary = regexp.MustCompile(`\s(/\S+) \(0x`)

// Java describes an image whose JVM prints "cpus=N", its count of processors, and sleeps. It is
// made with the JDK whose programs are in jdkBin. Its files go to scratch, a folder of the caller's.
func Java(ctx context.Context, jdkBin, scratch, tag string) (Image, error) {
	jre, source := filepath.Join(scratch, "jre"), filepath.Join(scratch, "CPUs.java")
	if err := os.WriteFile(source, []byte(javaProgram), 0o644); err != nil {
		return Image{}, err
	}
	steps := [][]string{
		{
			filepath.Join(jdkBin, "jlink"), "--add-modules", "java.base", "--no-header-files", "--no-man-pages", "--output", jre,
		},
		{filepath.Join(jdkBin, "javac"), "-d", filepath.Join(jre, "classes"), source},
		{"ldd", filepath.Join(jre, "bin/java"), filepath.Join(jre, "lib/server/libjvm.so")},
	}
	var output []byte
	for _, argv := range steps {
		var err error
		if output, err = exec.CommandContext(ctx, argv[0], argv[1:]...).CombinedOutput(); err != nil {
			return Image{}, fmt.Errorf("%s: %w\n%s", strings.Join(argv, " "), err, output)
		}
	}

	files := []File{{Path: "/tmp"}, {Path: "/jre", From: jre}}
	for _, match := range sharedLibrary.FindAllSubmatch(output, -1) {
		library := File{Path: string(match[1]), From: string(match[1])}
		if !strings.HasPrefix(library.From, jre) && !slices.Contains(files, library) {
			files = append(files, library)
		}
	}
	return Image{
		Tag: tag, Arch: runtime.GOARCH, Files: files,
		Env: []string{"PATH=/jre/bin"}, Cmd: []string{"java", "-cp", "/jre/classes", "CPUs"},
	}, nil
}
