package vqx_test

import (
	"encoding/json"
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"testing"

	"github.com/zqk-governance/kgov/pkg/vqx"
)

func TestEveryNameLeadsBackToItsToken(t *testing.T) {
	for id := range 256 {
		equal(t, must(vqx.ParseToken(vqx.Token(id).String())), vqx.Token(id))
	}
}

// The constants and the names are two lists, and only the source shows both.
func TestEveryConstantHasTheValueOfItsName(t *testing.T) {
	files := token.NewFileSet()
	pkg := must(new(types.Config).Check("vqx", files, []*ast.File{
		must(parser.ParseFile(files, "lexicon.go", nil, 0)),
		must(parser.ParseFile(files, "type.go", "package vqx; type Token byte", 0)),
	}, nil))
	for id := range 256 {
		value := pkg.Scope().Lookup(vqx.Token(id).String()).(*types.Const).Val()
		equal(t, constant.Val(value), any(int64(id)))
	}
}

func TestUnknownNames(t *testing.T) {
	for _, name := range []string{"", "request", " REQUEST", "06", "LOCAL_32"} {
		refused(t, errorOf(vqx.ParseToken(name)), vqx.ErrUnknownName, 0)
		refused(t, errorOf(vqx.ParseTokens([]string{"ACK", name})), vqx.ErrUnknownName, 1)
	}
}

func TestTokensAreNamesInJSON(t *testing.T) {
	text := must(json.Marshal(named("ACK NOT_FOUND")))
	equal(t, string(text), `["ACK","NOT_FOUND"]`)
	var tokens []vqx.Token
	equal(t, json.Unmarshal(text, &tokens), nil)
	same(t, tokens, named("ACK NOT_FOUND"))
	refused(t, json.Unmarshal([]byte(`["ack"]`), &tokens), vqx.ErrUnknownName, 0)
}
