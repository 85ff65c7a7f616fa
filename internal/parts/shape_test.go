package parts

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "gleaner.dev/gleaner/"

// readers are the packages that pass reports on. A new resource must need no change in them.
var readers = []string{"internal/cli", "internal/doctor", "internal/explain", "internal/cluster", "internal/config"}

// listed is what `go list` says of a package.
type listed struct {
	ImportPath, Dir, Export string
	GoFiles, Imports        []string
}

func list(t *testing.T) map[string]listed {
	command := exec.CommandContext(t.Context(), "go", "list", "-deps", "-export", "-json", module+"cmd/agent")
	command.Env = append(os.Environ(), "CGO_ENABLED=0") // As the agent is built, so that the cache has it.
	out, err := command.Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string]listed{}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var p listed
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		packages[p.ImportPath] = p
	}
	return packages
}

// partOf returns the name of the part that a package belongs to, or "".
func partOf(path string) string {
	below, isPart := strings.CutPrefix(path, module+"internal/resource/")
	if !isPart {
		return ""
	}
	part, _, _ := strings.Cut(below, "/")
	return part
}

func TestOnlyThisPackageImportsAPart(t *testing.T) {
	for path, p := range list(t) {
		for _, imported := range p.Imports {
			part := partOf(imported)
			if part != "" && part != partOf(path) && path != module+"internal/parts" {
				t.Errorf("%s imports %s", path, imported)
			}
			if partOf(path) != "" && imported == module+"pkg/controller" {
				t.Errorf("%s imports the loop", path)
			}
		}
	}
}

// CPU's figures are declared in pkg/stats, so no import shows that a reader uses them.
func TestReadersUseNoPartsFigures(t *testing.T) {
	packages := list(t)
	files := token.NewFileSet()
	config := types.Config{Importer: importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(packages[path].Export)
	})}
	for _, reader := range readers {
		info := types.Info{Uses: map[*ast.Ident]types.Object{}}
		if _, err := config.Check(reader, files, parse(t, files, packages[module+reader]), &info); err != nil {
			t.Fatal(err)
		}
		for use, object := range info.Uses {
			if isAPartsFigure(object, files) {
				t.Errorf("%v: %s is a part's own: read its report instead", files.Position(use.Pos()), use.Name)
			}
		}
	}
}

func isAPartsFigure(object types.Object, files *token.FileSet) bool {
	if object.Pkg() == nil || object.Pkg().Path() != module+"pkg/stats" {
		return false
	}
	switch filepath.Base(files.Position(object.Pos()).Filename) {
	case "cpu.go", "shortage.go", "history.go":
		return true
	case "report.go", "record.go":
		return object.Name() == "Figures" || object.Name() == "CPU"
	}
	return false
}

func TestReadersNameNoPartsKeys(t *testing.T) {
	var keys []string
	for _, part := range All {
		if part.Settings != nil {
			for _, key := range part.Settings().Keys() {
				keys = append(keys, key.Name)
			}
		}
	}
	packages := list(t)
	files := token.NewFileSet()
	for _, reader := range readers {
		for _, file := range parse(t, files, packages[module+reader]) {
			for node := range ast.Preorder(file) {
				text, isLiteral := node.(*ast.BasicLit)
				if isLiteral && slices.ContainsFunc(keys, func(key string) bool { return strings.Contains(text.Value, key) }) {
					t.Errorf("%v names a part's key: %s", files.Position(text.Pos()), text.Value)
				}
			}
		}
	}
}

func parse(t *testing.T, files *token.FileSet, p listed) (parsed []*ast.File) {
	if len(p.GoFiles) == 0 {
		t.Fatal("a reader is not among the agent's packages")
	}
	for _, name := range p.GoFiles {
		file, err := parser.ParseFile(files, filepath.Join(p.Dir, name), nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		parsed = append(parsed, file)
	}
	return parsed
}
