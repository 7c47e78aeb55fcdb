package colour

import (
	"path"
	"strings"
	"sync"

	"github.com/alecthomas/chroma/v3"
	"github.com/alecthomas/chroma/v3/lexers"
)

// lexerFor goes by a first line of #!, and else by name. It returns nil for plain text.
func lexerFor(language, firstLine string) chroma.Lexer {
	if interpreter, found := strings.CutPrefix(firstLine, "#!"); found {
		for word := range strings.FieldsSeq(interpreter) {
			if lexer := named(word); lexer != nil {
				return lexer
			}
		}
	}
	return named(language)
}

// named knows the languages that commands are made of. Chroma has hundreds more, and a
// requester is not to choose among them.
func named(name string) chroma.Lexer {
	name = strings.ToLower(path.Base(name))
	for _, key := range []string{strings.TrimRight(name, "0123456789."), path.Ext(name)} {
		switch key {
		case "cedar", ".cedar":
			return cedar()
		case "sh", "bash", "dash", "zsh", "ksh", ".sh", ".bash", ".zsh", ".envrc":
			return lexers.Get("bash")
		case "make", "makefile", "gnumakefile", ".mk":
			return lexers.Get("makefile")
		case "node", "deno", "bun", ".js", ".mjs", ".cjs":
			return lexers.Get("javascript")
		case "psql", "mysql", "sqlite", ".sql":
			return lexers.Get("sql")
		case "kubectl", ".yaml", ".yml":
			return lexers.Get("yaml")
		case "dockerfile", "containerfile":
			return lexers.Get("docker")
		case "python", "ruby", "perl", "pwsh", ".py", ".rb", ".pl", ".ps1", ".bat", ".ts", ".json", ".toml", ".ini", ".xml", ".tf", ".hcl", ".go", ".rs", ".java", ".c":
			return lexers.Get(strings.TrimPrefix(key, "."))
		}
	}
	return nil
}

// cedar is the one language here that chroma lacks.
var cedar = sync.OnceValue(func() chroma.Lexer {
	return chroma.MustNewLexer(&chroma.Config{Name: "Cedar"}, func() chroma.Rules {
		return chroma.Rules{"root": {
			{Pattern: `//[^\n]*`, Type: chroma.Comment},
			{Pattern: `"(\\.|[^"\\])*"`, Type: chroma.LiteralString},
			{Pattern: `@\w+|(permit|forbid|when|unless|in|is|has|like|if|then|else|true|false)\b`, Type: chroma.Keyword},
			{Pattern: `(principal|action|resource|context)\b`, Type: chroma.NameVariable},
			{Pattern: `\w+(?=::)`, Type: chroma.NameClass},
			{Pattern: `\d+\b`, Type: chroma.LiteralNumber},
			{Pattern: `\w+|[\s\S]`, Type: chroma.Text},
		}}
	})
})
