// Package yamlfile reads YAML strictly, with the file and line in every error.
//
// Scalars stay the text that was typed: 010 is not eight, and no is not false.
// Unknown and repeated keys are errors. The first error sticks, so that a
// reader can be written without a check after every field.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// Aliases may make a file this many times its own size, plus a little.
const (
	expansionFactor = 20
	expansionSlack  = 1 << 20
	nodeCost        = 8
)

// A File is one parsed YAML document.
type File struct {
	// Document is the node tree, for editing.
	Document *yaml.Node
	name     string
	// budget is how much more may be read, in bytes, counting each use of an alias.
	budget  int
	err     error
	content []byte
	// unjoined has the texts that were typed on several lines, once one is asked for.
	unjoined map[*yaml.Node]string
}

// Parse reads a file's content as an editor saved it.
func Parse(name string, saved []byte) (*File, error) {
	content, err := text.Decode(saved)
	if err != nil {
		return nil, fault.Wrap(err, name)
	}
	f := &File{Document: &yaml.Node{}, name: name, content: content, budget: expansionFactor*len(content) + expansionSlack}
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	err = decoder.Decode(f.Document)
	for err == nil {
		var extra yaml.Node
		err = decoder.Decode(&extra)
		if err == nil && (Value{f, &extra}).top().Present() {
			return nil, At(name, extra.Line, fault.New(statement.ErrMalformed, "remove the --- line", "the file holds a second document"))
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, syntaxError(name, err)
	}
	return f, nil
}

func syntaxError(name string, err error) error {
	message, line := strings.TrimPrefix(err.Error(), "yaml: "), 0
	if n, _ := fmt.Sscanf(message, "line %d:", &line); n == 1 {
		_, message, _ = strings.Cut(message, ": ")
	}
	return At(name, line, fault.New(statement.ErrMalformed,
		"save it as UTF-8, indent with spaces, and quote values that hold : or # or start with punctuation", "not valid YAML: %s", message))
}

// At places an error in a file; line zero means nowhere in particular.
func At(name string, line int, err error) error {
	if line == 0 {
		return fault.Wrap(err, name)
	}
	return fault.Wrapf(err, "%s:%d", name, line)
}

// Err returns the first error that reading met.
func (f *File) Err() error { return f.err }

// Top returns the document's one value, which is absent in an empty file.
func (f *File) Top() Value { return Value{f, f.Document}.top() }

// A Value is a node, or the absence of one. Reading an absent one gives zero.
type Value struct {
	file *File
	Node *yaml.Node
}

func (v Value) top() Value {
	if len(v.Node.Content) == 0 {
		return Value{file: v.file}
	}
	return v.child(v.Node.Content[0])
}

// child follows an alias, and charges the budget. Once the file has an error, every
// child is absent, which ends the reading.
func (v Value) child(node *yaml.Node) Value {
	child := Value{v.file, node}
	if node.Kind == yaml.AliasNode {
		child.Node = node.Alias
	}
	v.file.budget -= nodeCost + len(child.Node.Value)
	if v.file.budget < 0 {
		child.Failf("write the values out", "aliases make the file more than %d times its size", expansionFactor)
	}
	if child.Node.Style&yaml.TaggedStyle != 0 && child.Node.Tag != "!!str" {
		child.Failf("put the value in quotes", "YAML tags such as %s are not used here", child.Node.Tag)
	}
	if v.file.err != nil {
		return Value{file: v.file}
	}
	return child
}

// Line returns the value's line, or zero if it is absent.
func (v Value) Line() int {
	if v.Node == nil {
		return 0
	}
	return v.Node.Line
}

// Check blames the value for err, unless err is nil.
func (v Value) Check(err error) {
	if err != nil && v.file.err == nil {
		v.file.err = At(v.file.name, v.Line(), err)
	}
}

// Failf blames the value for something.
func (v Value) Failf(hint, format string, args ...any) {
	if v.file.err == nil {
		v.Check(fault.New(statement.ErrMalformed, hint, format, args...))
	}
}

// Present reports whether anything is written as the value.
func (v Value) Present() bool {
	return v.Node != nil && (v.Node.Kind != yaml.ScalarNode || v.Node.Value != "" || v.Node.Style != 0)
}

// IsMap reports whether the value has keys.
func (v Value) IsMap() bool { return v.Node != nil && v.Node.Kind == yaml.MappingNode }

// expect reports whether the value is there and of a kind. One of another kind
// becomes the file's error.
func (v Value) expect(kind yaml.Kind, expected, hint string) bool {
	if v.Present() && v.Node.Kind != kind {
		v.Failf(hint, "expected %s", expected)
	}
	return v.Present() && v.Node.Kind == kind
}

// Text returns a scalar as it was typed.
func (v Value) Text() string {
	if !v.expect(yaml.ScalarNode, "a single value", `if it is text, put it in quotes`) {
		return ""
	}
	return v.Node.Value
}

// Int returns a whole number written in plain digits.
func (v Value) Int() int {
	if v.Node == nil {
		return 0
	}
	n, err := strconv.Atoi(v.Text())
	if err != nil || strconv.Itoa(n) != v.Node.Value {
		v.Failf("write plain digits, such as 2", "%q is not a whole number", v.Node.Value)
	}
	return n
}

// Bool returns true or false, written so.
func (v Value) Bool() bool {
	word := strings.ToLower(v.Text())
	if v.Node != nil && word != "true" && word != "false" {
		v.Failf("", "%q is neither true nor false", v.Node.Value)
	}
	return word == "true"
}

// List returns a list's items.
func (v Value) List() (items []Value) {
	if !v.expect(yaml.SequenceNode, "a list", "write [a, b], or one item to a line after a dash") {
		return nil
	}
	for _, node := range v.Node.Content {
		item := v.child(node)
		if !item.Present() {
			item.Failf(`remove the dash, or write "" for empty text`, "the list has an empty item")
			return nil
		}
		items = append(items, item)
	}
	return items
}

// Texts returns a list of scalars.
func (v Value) Texts() (texts []string) {
	for _, item := range v.List() {
		texts = append(texts, item.Text())
	}
	return texts
}

// Fields are a mapping's values by key.
type Fields struct {
	Value
	byKey map[string]Value
	keys  []string
}

// Fields reads a mapping. If keys are given, any other is an error.
func (v Value) Fields(keys ...string) Fields {
	fields := Fields{Value: v, byKey: map[string]Value{}}
	if !v.expect(yaml.MappingNode, "keys with values", "write key: value, one to a line") {
		return fields
	}
	for pair := range slices.Chunk(v.Node.Content, 2) {
		key := v.child(pair[0])
		name := key.Text()
		if _, repeated := fields.byKey[name]; repeated {
			key.Failf("keep one of them", "the key %q is repeated", name)
		}
		if len(keys) > 0 && !slices.Contains(keys, name) {
			key.Failf("the keys here are "+strings.Join(keys, ", "), "unknown key %q", name)
		}
		value := v.child(pair[1])
		if node := value.Node; len(keys) > 0 && node != nil && node.Tag == "!!null" && node.Value != "" {
			value.Node = &yaml.Node{Kind: yaml.ScalarNode, Line: node.Line} // null says what an empty value does
		}
		fields.byKey[name], fields.keys = value, append(fields.keys, name)
	}
	return fields
}

// Get returns the value under a key, which may be absent.
func (f Fields) Get(key string) Value {
	if value, ok := f.byKey[key]; ok {
		return value
	}
	return Value{file: f.file}
}

// All returns the keys with their values, in the file's order.
func (f Fields) All() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		for _, key := range f.keys {
			if !yield(key, f.byKey[key]) {
				return
			}
		}
	}
}

// Need is Get for a key that must have a value.
func (f Fields) Need(key string) Value {
	if !f.Get(key).Present() {
		f.Failf("add it", "%s is missing", key)
	}
	return f.Get(key)
}

// TextMap returns a mapping of scalars; nil if it is empty.
func (v Value) TextMap() (texts map[string]string) {
	for key, value := range v.Fields().byKey {
		if texts == nil {
			texts = map[string]string{}
		}
		texts[key] = value.Text()
	}
	return texts
}
