package govfile

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

var (
	stringOrComment = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"(?:\\.|[^"\\])*"|//.*`) })
	cedarCode       = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\b(?:permit|forbid)\s*\(|\b(?:when|unless)\s*\{|&&|\|\|`)
	})
)

// mayHaveSwallowed reports whether a policy has code in a comment, and is in a style in which
// YAML joins lines. In double quotes, a program that writes \n has said where each line ends.
func mayHaveSwallowed(policy *yaml.Node) bool {
	if policy == nil || policy.Style&yaml.LiteralStyle != 0 || !strings.Contains(policy.Value, "//") ||
		policy.Style&yaml.DoubleQuotedStyle != 0 && strings.Contains(policy.Value, "\n") {
		return false
	}
	return slices.ContainsFunc(stringOrComment().FindAllString(policy.Value, -1), func(found string) bool {
		return strings.HasPrefix(found, "//") && cedarCode().MatchString(found)
	})
}
