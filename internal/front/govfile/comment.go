package govfile

import (
	"regexp"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/zqk-governance/kgov/internal/rules/policy"
	"github.com/zqk-governance/kgov/internal/yamlfile"
)

var (
	stringOrComment = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"(?s:\\.|[^"\\])*"|//.*`) })
	cedarCode       = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?:permit|forbid|@\w+)\(|(?:when|unless)\{|&&|\|\|`)
	})
)

// swallows reports whether YAML has joined a policy's lines so that a comment takes in the next one.
func swallows(cedar yamlfile.Value) bool {
	joined := cedar.Text()
	if !strings.Contains(joined, "//") || cedar.Node.Style&yaml.LiteralStyle != 0 {
		return false
	}
	unjoined := cedar.Unjoined()
	code, typed := withoutComments(joined), withoutComments(unjoined)
	if typed == code {
		return false
	}
	// A program that wraps a long comment leaves prose on the next line, which is no Cedar.
	_, err := policy.Parse(unjoined)
	return err == nil || len(cedarCode().FindAllString(typed, -1)) > len(cedarCode().FindAllString(code, -1))
}

// withoutComments also takes out the spaces.
func withoutComments(source string) string {
	code := stringOrComment().ReplaceAllStringFunc(source, func(match string) string {
		if strings.HasPrefix(match, "//") {
			return ""
		}
		return match
	})
	return strings.Join(strings.Fields(code), "")
}
