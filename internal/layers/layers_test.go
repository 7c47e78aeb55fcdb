// Package layers tests the picture in docs/architecture.md: which packages may
// import which, and that the rules are pure.
package layers

import (
	"go/ast"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/packages"
)

const module = "github.com/zqk-governance/kgov/"

// layers go from the bottom up. A name stands for its folder and all below it. A
// package may import those of its own layer and of lower ones.
var layers = [][]string{
	{"internal/atomicfile", "internal/fault", "internal/memo", "internal/peers", "internal/prefault", "internal/release", "internal/remedy", "internal/search", "internal/text"},
	{"pkg/statement", "internal/sshsig", "pkg/vqx", "pkg/zqk", "pkg/workspace", "internal/yamlfile", "internal/filetree", "internal/credential", "internal/gitconfig"},
	{"migrations", "pkg/storage", "pkg/graph", "internal/state"},
	{"internal/rules"},
	{"pkg/validation", "internal/advice", "internal/starter", "pkg/kernel", "internal/postgres", "internal/remote", "internal/witness"},
	{"internal/sandbox", "internal/command", "internal/broker", "internal/runner", "pkg/tray"},
	{"internal/front", "internal/notify"},
	{"cmd", "internal/kgovtest", "internal/evidence", "internal/layers", "fixtures", "examples"},
}

func within(path string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(path+"/", module+folder+"/") })
}

func layerOf(path string) int {
	return slices.IndexFunc(layers, func(folders []string) bool { return within(path, folders...) })
}

// load returns the module's packages with their types, and with decoy in the governor.
var load = sync.OnceValues(func() ([]*packages.Package, error) {
	root, err := filepath.Abs("../..")
	if err != nil {
		return nil, err
	}
	return packages.Load(&packages.Config{
		Dir: root, Mode: packages.LoadSyntax,
		Overlay: map[string][]byte{filepath.Join(root, "internal", "rules", "governor", "decoy.go"): []byte(decoy)},
	}, "./...")
})

func loaded(t *testing.T) []*packages.Package {
	all, err := load()
	require.NoError(t, err)
	require.Zero(t, packages.PrintErrors(all))
	return all
}

func TestImportsPointDownwards(t *testing.T) {
	for _, pkg := range loaded(t) {
		require.GreaterOrEqual(t, layerOf(pkg.PkgPath), 0, "%s is in no layer", pkg.PkgPath)
		for path := range pkg.Imports {
			assert.LessOrEqual(t, layerOf(path), layerOf(pkg.PkgPath), "%s imports %s", pkg.PkgPath, path)
			if strings.HasPrefix(path, "github.com/cockroachdb/") {
				assert.True(t, within(pkg.PkgPath, "internal/fault"), "%s imports %s", pkg.PkgPath, path)
			}
			if within(pkg.PkgPath, "pkg/vqx") {
				assert.NotContains(t, path, ".", "the codec needs only the standard library")
			}
		}
	}
}

// upkeep is the front ends' code that has a use for the store's file: to open it, to
// limit it to one account, or to copy, compact or audit it.
var upkeep = []string{
	"internal/front/cli/session", "internal/front/cli/db", "internal/front/cli/database", "internal/front/cli/audit", "internal/front/cli/kgovd",
	"internal/front/mcp", "internal/front/server",
}

func TestFrontEndsKnowOnlyTheService(t *testing.T) {
	for _, pkg := range loaded(t) {
		if !within(pkg.PkgPath, "internal/front", "internal/notify", "internal/command", "internal/broker", "pkg/tray") {
			continue
		}
		for path := range pkg.Imports {
			assert.False(t, within(path, "internal/rules/governor", "internal/rules/signature", "internal/state"), "%s imports %s", pkg.PkgPath, path)
		}
		for expression, value := range pkg.TypesInfo.Types {
			switch strings.TrimPrefix(value.Type.String(), "*"+module) {
			case "pkg/graph.Graph":
				t.Errorf("%s reads the graph", pkg.Fset.Position(expression.Pos()))
			case "pkg/kernel.Kernel":
				assert.True(t, within(pkg.PkgPath, upkeep...), "%s uses the store's file", pkg.Fset.Position(expression.Pos()))
			}
		}
	}
}

func TestTheRulesNameNoCommand(t *testing.T) {
	command := regexp.MustCompile("`kgov | --[a-z]+")
	for _, pkg := range loaded(t) {
		if !within(pkg.PkgPath, "internal/rules", "pkg/statement", "pkg/graph") {
			continue
		}
		for _, file := range pkg.Syntax {
			for node := range ast.Preorder(file) {
				if literal, ok := node.(*ast.BasicLit); ok {
					assert.NotRegexp(t, command, literal.Value, "%s: use package remedy", pkg.Fset.Position(node.Pos()))
				}
			}
		}
	}
}
