package yamlfile

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A Splice is the place of one list item in a file's text.
type Splice struct {
	before, after []string
	indent        string
}

// NewSplice finds the lines of item i of a list that is a value of the top
// mapping, or for i below zero the place after its last item. It reports false
// unless the list has one item to a dash. Call it before editing the nodes.
func NewSplice(content []byte, top, list *yaml.Node, i int) (Splice, bool) {
	if list.Kind != yaml.SequenceNode || list.Style == yaml.FlowStyle || list.Line == 0 {
		return Splice{}, false
	}
	lines := strings.SplitAfter(string(content), "\n")
	n := i
	if i < 0 {
		n = len(list.Content) - 1
	}
	start, end := list.Content[n].Line-1, len(lines)
	if n+1 < len(list.Content) {
		end = list.Content[n+1].Line - 1
	} else if key := slices.Index(top.Content, list) + 1; key < len(top.Content) {
		end = top.Content[key].Line - 1
	}
	if start >= end || end > len(lines) {
		return Splice{}, false
	}
	// The comments and blank lines that follow an item stay where they are.
	for end > start+1 && (strings.TrimSpace(lines[end-1]) == "" || strings.HasPrefix(strings.TrimSpace(lines[end-1]), "#")) {
		end--
	}
	indent, _, dashed := strings.Cut(lines[start], "- ")
	if i < 0 {
		// A new item replaces no lines, and the last one may lack its line end.
		start = end
		lines[end-1] = strings.TrimSuffix(lines[end-1], "\n") + "\n"
	}
	return Splice{lines[:start], lines[end:], indent}, dashed && strings.Trim(indent, " ") == ""
}

// With returns the file's text with an item, or with nothing, in that place. It
// does not repeat the item's comments that lie outside the place.
func (s Splice) With(item *yaml.Node) ([]byte, error) {
	var middle []string
	if item != nil {
		item = clone(item)
		item.HeadComment = ""
		if len(item.Content) > 0 {
			item.Content[0].HeadComment = ""
		}
		dropTrailingComments(item)
		encoded, err := Encode(&yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{item}})
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(string(encoded)) {
			if line != "\n" {
				line = s.indent + line
			}
			middle = append(middle, line)
		}
	}
	return []byte(strings.Join(slices.Concat(s.before, middle, s.after), "")), nil
}

func clone(node *yaml.Node) *yaml.Node {
	copied := *node
	copied.Content = nil
	for _, child := range node.Content {
		copied.Content = append(copied.Content, clone(child))
	}
	return &copied
}

// dropTrailingComments clears the foot comments of the last nodes that came from
// the file, and of any that were added after them.
func dropTrailingComments(node *yaml.Node) {
	node.FootComment = ""
	for i, child := range slices.Backward(node.Content) {
		dropTrailingComments(child)
		// A value shares its last lines with its key, which comes next.
		isValue := node.Kind == yaml.MappingNode && i%2 == 1
		if child.Line > 0 && !isValue {
			return
		}
	}
}
