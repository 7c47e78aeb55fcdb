package govfile

import (
	"regexp"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/zqk-governance/kgov/internal/yamlfile"
)

var stringOrComment = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"(?s:\\.|[^"\\])*"|//.*`) })

// swallows reports whether YAML has joined a policy's lines so that a comment takes in the next one.
func swallows(policy yamlfile.Value) bool {
	joined := policy.Text()
	if !strings.Contains(joined, "//") || policy.Node.Style&yaml.LiteralStyle != 0 {
		return false
	}
	code, comments := splitComments(joined)
	// A program that writes \n has said where each line ends, and may wrap a long comment.
	if policy.Node.Style&yaml.DoubleQuotedStyle != 0 && strings.Contains(joined, "\n") && !strings.ContainsAny(comments, `@;{}"=<>&|!`) {
		return false
	}
	typed, _ := splitComments(policy.Unjoined())
	return code != typed
}

// splitComments returns a policy without its comments and spaces, and the comments.
func splitComments(policy string) (code, comments string) {
	var found strings.Builder
	code = stringOrComment().ReplaceAllStringFunc(policy, func(match string) string {
		if !strings.HasPrefix(match, "//") {
			return match
		}
		found.WriteString(match)
		return ""
	})
	return strings.Join(strings.Fields(code), ""), found.String()
}
