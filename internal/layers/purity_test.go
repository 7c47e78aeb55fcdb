package layers

import (
	"go/ast"
	"go/types"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"golang.org/x/tools/go/packages"
)

// The rules must give the same answer in every replay. Imports cannot show that:
// the rules use pkg/zqk, which also reads files, and package time, which also has
// a clock. So this follows every name that they use, through all of kgov's code,
// and holds each name from outside against a list of what is known to be pure.

// pure has a pattern for the functions and variables of each outside package that
// the rules may use. Types, constants and methods are free, since the impure ones
// can only come from a function or a variable.
var pure = map[string]string{
	"unique": "Make",
	"unsafe": "String",
	"bytes":  all, "cmp": all, "errors": all, "iter": all, "maps": all, "math/bits": all, "path": all, "slices": all, "sort": all,
	"strconv": all, "strings": all, "sync": all, "sync/atomic": all, "text/scanner": all, "unicode": all, "unicode/utf16": all, "unicode/utf8": all,
	"encoding/base64": all, "encoding/binary": all, "encoding/hex": all, "encoding/json": all, "crypto/sha256": all, "crypto/sha512": all,

	"crypto/ecdsa": "Verify|VerifyASN1",
	"encoding/pem": "Decode",
	"fmt":          "Errorf|Sprint.*|Append.*|Sscanf",
	"net/netip":    "ParseAddr",
	"net/url":      "Parse",
	"time":         "ParseDuration|Unix.*",

	"filippo.io/edwards25519":            all,
	"github.com/cedar-policy/cedar-go":   all,
	"github.com/cockroachdb/errors":      all,
	"github.com/go-json-experiment/json": all,
	"github.com/google/uuid":             "Parse|MustParse",
	"golang.org/x/crypto/ssh":            "FingerprintSHA256|MarshalAuthorizedKey|ParseAuthorizedKey|ParsePublicKey|Unmarshal",
}

const all = ".*"

// A transaction's rows are the rules' input, so the search stops at them.
var rows = regexp.MustCompile(`^(Table|Tx|Abort|Graph|Derived|Packing)$`)

const decoy = `package governor

import (
	"time"

	"github.com/google/uuid"

	"github.com/zqk-governance/kgov/internal/text"
)

type decoyClock struct{}

func (decoyClock) String() string { return time.Now().String() }

var decoy = []any{decoyClock{}, uuid.NewString, text.ReadFile}
`

// A search finds the impure names that some declarations lead to.
type search struct {
	declared map[types.Object]declaration
	visited  map[types.Object]bool
	impure   []string
}

type declaration struct {
	node ast.Node
	info *types.Info
}

func newSearch(all []*packages.Package) *search {
	s := &search{declared: map[types.Object]declaration{}, visited: map[types.Object]bool{}}
	for _, pkg := range all {
		declare := func(node ast.Node, names ...*ast.Ident) {
			for _, name := range names {
				s.declared[pkg.TypesInfo.Defs[name]] = declaration{node, pkg.TypesInfo}
			}
		}
		for _, file := range pkg.Syntax {
			for node := range ast.Preorder(file) {
				switch node := node.(type) {
				case *ast.FuncDecl:
					declare(node, node.Name)
				case *ast.TypeSpec:
					declare(node, node.Name)
				case *ast.ValueSpec:
					declare(node, node.Names...)
				}
			}
		}
	}
	return s
}

func (s *search) visit(object types.Object) {
	if function, ok := object.(*types.Func); ok {
		object = function.Origin()
	}
	if object == nil || object.Pkg() == nil || s.visited[object] {
		return
	}
	s.visited[object] = true
	path, topLevel := object.Pkg().Path(), object.Parent() == object.Pkg().Scope()
	switch {
	case within(path, "pkg/storage"):
		if topLevel && !rows.MatchString(object.Name()) {
			s.impure = append(s.impure, "storage."+object.Name())
		}
	case strings.HasPrefix(path, module):
		s.follow(object)
	case topLevel && !isPure(object):
		s.impure = append(s.impure, path+"."+object.Name())
	}
}

func (s *search) follow(object types.Object) {
	// Any method of a type may be called through an interface.
	if named, ok := object.Type().(*types.Named); ok {
		for method := range named.Origin().Methods() {
			s.visit(method)
		}
	}
	declared, ok := s.declared[object]
	if !ok {
		return
	}
	for node := range ast.Preorder(declared.node) {
		switch node := node.(type) {
		case *ast.Ident:
			s.visit(declared.info.Uses[node])
		case *ast.GoStmt, *ast.SelectStmt:
			s.impure = append(s.impure, "concurrency in "+object.Name())
		}
	}
}

func isPure(object types.Object) bool {
	switch object.(type) {
	case *types.TypeName, *types.Const:
		return true
	}
	for path, names := range pure {
		// A library is listed with its sub-packages, and the standard ones one by one.
		if object.Pkg().Path() == path || strings.Contains(path, ".") && names == all && strings.HasPrefix(object.Pkg().Path(), path+"/") {
			return regexp.MustCompile("^(" + names + ")$").MatchString(object.Name())
		}
	}
	return false
}

// impureFromRules starts at the rules' own declarations: the decoy's, or all others.
func impureFromRules(t *testing.T, decoys bool) *search {
	all := loaded(t)
	s := newSearch(all)
	for _, pkg := range all {
		for _, name := range pkg.Types.Scope().Names() {
			if within(pkg.PkgPath, "internal/rules", "pkg/statement", "pkg/graph") && strings.HasPrefix(name, "decoy") == decoys {
				s.visit(pkg.Types.Scope().Lookup(name))
			}
		}
	}
	return s
}

func TestTheRulesReachNothingOutsideTheRecord(t *testing.T) {
	s := impureFromRules(t, false)
	assert.Empty(t, s.impure)
	var reached []string
	for object := range s.visited {
		reached = append(reached, object.Pkg().Name()+"."+object.Name())
	}
	assert.Subset(t, reached, []string{"zqk.deletingVerbs", "signature.VerifyP256", "vqx.Negotiate"})
}

func TestThatSearchFindsAClockRandomnessAndAnIndirectRead(t *testing.T) {
	assert.Subset(t, impureFromRules(t, true).impure, []string{"time.Now", "github.com/google/uuid.NewString", "os.Open"})
}
