package yamlfile

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/text"
)

// oldBooleans are text to YAML 1.2 and not to YAML 1.1, which others still read.
var oldBooleans = []string{"y", "n", "yes", "no", "on", "off"}

// Text returns a node that any YAML reader takes for exactly this text.
func Text(s string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: s}
	visible := strings.ReplaceAll(s, "\n", "")
	if text.Escape(visible) != visible || strings.TrimLeft(s, " \n") != s || strings.HasSuffix(s, "\n\n") ||
		slices.Contains(oldBooleans, strings.ToLower(s)) {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

// Scalar is Text for a writer that uses no nodes. The result is one line, and can stand between brackets too.
func Scalar(s string) string {
	first, _ := utf8.DecodeRuneInString(s)
	doubtful := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(" -_.+/=@", r)
	}
	lower := strings.ToLower(s)
	if !unicode.IsLetter(first) || strings.ContainsFunc(s, doubtful) || strings.HasSuffix(s, " ") || text.Escape(s) != s ||
		lower == "true" || lower == "false" || lower == "null" || slices.Contains(oldBooleans, lower) {
		return text.Quote(s) // YAML has all of Go's escapes
	}
	return s
}

// Texts returns a list, on one line or with one item to a line.
func Texts(texts []string, oneLine bool) *yaml.Node {
	list := &yaml.Node{Kind: yaml.SequenceNode}
	if oneLine {
		list.Style = yaml.FlowStyle
	}
	for _, s := range texts {
		list.Content = append(list.Content, Text(s))
	}
	return list
}

// Encode writes a node with an indent of two.
func Encode(node *yaml.Node) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := fault.Combine(encoder.Encode(node), encoder.Close())
	return out.Bytes(), fault.Wrap(err, "writing YAML")
}
