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
		return regexp.MustCompile(`(?:\bpermit|\bforbid|@\w+)\s*\(|\b(?:when|unless)\s*\{|&&|\|\|`)
	})
)

// swallows reports whether YAML has joined a policy's lines so that a comment takes in the next one.
func swallows(cedar yamlfile.Value) bool {
	joined := cedar.Text()
	if !strings.Contains(joined, "//") || cedar.Node.Style&yaml.LiteralStyle != 0 {
		return false
	}
	code, comments := splitComments(joined)
	unjoined := cedar.Unjoined()
	if typed, _ := splitComments(unjoined); typed == code {
		return false
	}
	// A program that wraps a long comment leaves prose on the next line, which is no Cedar.
	_, err := policy.Parse(unjoined)
	return err == nil || cedarCode().MatchString(comments)
}

// splitComments returns a policy without its comments and spaces, and the comments.
func splitComments(source string) (code, comments string) {
	var found strings.Builder
	code = stringOrComment().ReplaceAllStringFunc(source, func(match string) string {
		if !strings.HasPrefix(match, "//") {
			return match
		}
		found.WriteString(match)
		return ""
	})
	return strings.Join(strings.Fields(code), ""), found.String()
}
