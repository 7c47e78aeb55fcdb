package examples_test

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
)

// list prints a template for each public package and, with -deps, what they import.
func list(t *testing.T, template string, flags ...string) []string {
	t.Helper()
	words := slices.Concat([]string{"go", "list", "-f", template}, flags, []string{"./pkg/...", "./migrations"})
	return strings.Split(run(t, kgovtest.Repository(), []string{"CGO_ENABLED=0"}, words...), "\n")
}

// exposed returns what a user of an exported name meets: its type, and the
// types of its exported fields and methods, promoted ones too.
func exposed(object types.Object) []types.Type {
	met := []types.Type{object.Type()}
	if _, isType := object.(*types.TypeName); !isType {
		return met
	}
	met = append(met, types.Unalias(object.Type()))
	if structure, ok := object.Type().Underlying().(*types.Struct); ok {
		for field := range structure.Fields() {
			if field.Exported() {
				met = append(met, field.Type())
			}
		}
	} else {
		met = append(met, object.Type().Underlying())
	}
	for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
		if method.Obj().Exported() {
			met = append(met, method.Type())
		}
	}
	return met
}

func TestNoExportedNameNeedsAnInternalType(t *testing.T) {
	archives := map[string]string{}
	for _, line := range list(t, "{{.ImportPath}} {{.Export}}", "-export", "-deps") {
		path, archive, _ := strings.Cut(line, " ")
		archives[path] = archive
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(archives[path]) })
	var seen []string
	for _, path := range list(t, "{{.ImportPath}}") {
		pkg, err := compiled.Import(path)
		require.NoError(t, err)
		for _, name := range slices.DeleteFunc(pkg.Scope().Names(), func(name string) bool { return !token.IsExported(name) }) {
			if name == "SharedLog" { // it is how kgovd, and nobody else, hands PostgreSQL to the kernel
				continue
			}
			for _, met := range exposed(pkg.Scope().Lookup(name)) {
				assert.NotContains(t, met.String(), module+"/internal/", "%s.%s", pkg.Name(), name)
				seen = append(seen, met.String())
			}
		}
	}
	assert.Contains(t, seen, "func(fn func() error) error", "methods are looked at")
}

func TestLibraryNeitherPrintsNorExits(t *testing.T) {
	forbidden := regexp.MustCompile(`^(fmt\.Print.*|s?log\.(Print|Fatal|Panic|Debug|Info|Warn|Error).*|(os|syscall)\.(Exit|Stdin|Stdout|Stderr|Setenv|Chdir)|signal\.Notify.*|print(ln)?)$`)
	template := `{{if and .Module .Module.Main}}{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{range .IgnoredGoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{end}}`
	paths := slices.DeleteFunc(list(t, template, "-deps"), func(path string) bool { return path == "" || strings.HasSuffix(path, "_test.go") })
	require.NotEmpty(t, paths)
	for _, path := range paths {
		// A sandbox's first process is a process of its own, and its terminal must follow the
		// user's. Neither runs unless the program has called tray.EnableSandbox.
		if strings.HasSuffix(path, "/sandbox/first_linux.go") || strings.HasSuffix(path, "/sandbox/terminal_linux.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.SelectorExpr, *ast.Ident:
				if name := types.ExprString(node.(ast.Expr)); forbidden.MatchString(name) {
					t.Errorf("%s uses %s", path, name)
				}
			}
		}
	}
}

func TestEveryPublicPackageSaysWhereToStart(t *testing.T) {
	for _, dir := range list(t, "{{.Dir}}") {
		assert.Regexp(t, `(?i)start\s+(at|with)`, run(t, dir, nil, "go", "doc"), dir)
		examples, err := os.ReadFile(filepath.Join(dir, "example_test.go"))
		require.NoError(t, err)
		assert.Contains(t, string(examples), "// Output:", dir)
	}
}
