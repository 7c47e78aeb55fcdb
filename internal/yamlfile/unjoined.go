package yamlfile

import (
	"cmp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Unjoined returns a text with a line break wherever it was typed with one. Except after |,
// YAML makes a space of each. It may have more breaks than were typed.
func (v Value) Unjoined() string {
	f := v.file
	if f.unjoined == nil {
		f.unjoined = map[*yaml.Node]string{}
		// An empty line is a break in every style, and means nothing between values.
		spaced := strings.NewReplacer("\n", "\n\n", "\r", "\n\n", "\u0085", "\n\n").Replace(string(f.content))
		var again yaml.Node
		v.Check(yaml.Unmarshal([]byte(spaced), &again))
		f.noteUnjoined(f.Document, &again)
	}
	return cmp.Or(f.unjoined[v.Node], v.Text())
}

func (f *File) noteUnjoined(node, again *yaml.Node) {
	if node.Value != again.Value {
		f.unjoined[node] = again.Value
	}
	for i := range min(len(node.Content), len(again.Content)) {
		f.noteUnjoined(node.Content[i], again.Content[i])
	}
}
