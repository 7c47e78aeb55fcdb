package tray

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/gofrs/flock"
	"go.yaml.in/yaml/v3"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/internal/yamlfile"
)

// edit adds, changes or removes one entry. Update gets the entry as it is on disk
// now, and returns nil to remove it. Editors take turns, so none undoes another.
func (t *Tray) edit(name string, update func(current Entry, exists bool) (*Entry, error)) error {
	lock := flock.New(t.workspace.DB + ".tray")
	if err := atomicfile.Touch(lock.Path(), t.workspace.DB); err != nil {
		return fault.Wrap(err, "locking the manifest")
	}
	if err := lock.Lock(); err != nil {
		return fault.Wrap(err, "locking the manifest")
	}
	defer func() { _ = lock.Close() }()
	m, err := t.Load()
	if err != nil {
		return err
	}
	current, err := m.Entry(name)
	exists := err == nil
	next, err := update(current, exists)
	if err != nil {
		return err
	}
	if err := m.put(name, next); err != nil {
		return err
	}
	t.saveIndex(m.shared)
	t.saveIndex(m.own)
	return nil
}

// put sets or removes an entry, in the file where it belongs. ZQK's file loses an entry
// only if that is removed, or if ZQK could not keep it.
func (m *Manifest) put(name string, next *Entry) error {
	_, inOwn := entryNamed(m.own.entries, name)
	if !inOwn && (next == nil || !m.inZQK || suitsZQK(*next)) {
		return m.shared.put(name, next)
	}
	if err := m.own.put(name, next); err != nil {
		return err
	}
	if theirs, inShared := entryNamed(m.shared.entries, name); inShared && (next == nil || !suitsZQK(theirs)) {
		return m.shared.put(name, nil)
	}
	return nil
}

func (m *manifestFile) put(name string, next *Entry) error {
	edited, err := m.with(name, next)
	if err != nil {
		return err
	}
	err = atomicfile.Mkdir(filepath.Dir(m.path))
	if err == nil {
		err = atomicfile.Write(m.path, 0o644, atomicfile.Replace, atomicfile.Bytes(edited.saved))
	}
	edited.path = m.path
	*m = *edited
	return fault.Wrapf(err, "writing %s", m.name)
}

// with returns the file with one entry set or removed. It edits
// the node tree and touches only fields that differ, so comments survive.
func (m *manifestFile) with(name string, next *Entry) (*manifestFile, error) {
	saved, _ := text.Decode(m.saved) // it was decoded to be parsed
	document, leadingComments := m.parsed.Document, []byte(nil)
	if !m.parsed.Top().Present() {
		// A file of comments alone has no node to hang them on.
		if len(saved) > 0 {
			leadingComments = append(bytes.TrimRight(saved, "\n"), '\n')
		}
		document = &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.MappingNode}}}
		setField(document.Content[0], "version", &yaml.Node{Kind: yaml.ScalarNode, Value: "1"})
	}
	top := document.Content[0]
	entries := field(top, "entries")
	if entries == nil || len(entries.Content) == 0 {
		entries = &yaml.Node{Kind: yaml.SequenceNode}
		setField(top, "entries", entries)
	}
	i := slices.IndexFunc(entries.Content, func(item *yaml.Node) bool {
		value := field(item, "name")
		return value != nil && value.Value == name
	})
	splice, inPlace := yamlfile.NewSplice(saved, top, entries, i)

	var item *yaml.Node
	switch old, _ := entryNamed(m.entries, name); {
	case next == nil && i >= 0:
		entries.Content = slices.Delete(entries.Content, i, i+1)
	case next != nil && i >= 0:
		item = setEntry(entries.Content[i], old, *next)
	case next != nil:
		item = setEntry(&yaml.Node{Kind: yaml.MappingNode}, Entry{}, *next)
		entries.Content = append(entries.Content, item)
	}
	// Writing the whole tree loses blank lines and indents, so where the layout
	// allows it, only the entry's own lines are written anew.
	if inPlace {
		spliced, err := splice.With(item)
		if err != nil {
			return nil, err
		}
		if edited, err := m.readBack(spliced, name, next); err == nil {
			return edited, nil
		}
	}
	content, err := yamlfile.Encode(document)
	if err != nil {
		return nil, err
	}
	return m.readBack(append(leadingComments, content...), name, next)
}

// setEntry writes into an entry's node the fields in which next differs from old.
func setEntry(item *yaml.Node, old, next Entry) *yaml.Node {
	before, after := entryNodes(old), entryNodes(next)
	for _, key := range entryKeys {
		if after[key] != nil && !sameNode(before[key], after[key]) {
			setField(item, key, after[key])
		} else if i := slices.Index(item.Content, field(item, key)); after[key] == nil && before[key] != nil && i > 0 {
			item.Content = slices.Delete(item.Content, i-1, i+1)
		}
	}
	return item
}

// readBack parses the new text, with the file's own line ends, and checks that it says what
// it should. With anchors, a change to one entry can be a change to others.
func (m *manifestFile) readBack(content []byte, name string, next *Entry) (*manifestFile, error) {
	if bytes.Contains(m.saved, []byte("\r\n")) {
		content = bytes.ReplaceAll(content, []byte("\n"), []byte("\r\n"))
	}
	wanted := map[string]Entry{}
	for _, entry := range m.entries {
		if entry.Name != name {
			wanted[entry.Name] = entry
		}
	}
	if next != nil {
		wanted[name] = *next
	}
	edited, err := parseManifest(m.name, content)
	if err != nil || len(content) > MaxManifestBytes || len(edited.entries) != len(wanted) ||
		slices.ContainsFunc(edited.entries, func(e Entry) bool { return !sameEntry(e, wanted[e.Name]) }) {
		return nil, fault.WithHint(fmt.Errorf("%s cannot be edited without changing what else it says, and was left alone", m.name),
			"write out the YAML anchors and aliases of "+name+", then try again")
	}
	return edited, nil
}

func sameEntry(a, b Entry) bool {
	a.Pins, b.Pins = nil, nil
	// The digest is slower, and takes an empty list for none.
	return reflect.DeepEqual(a, b) || a.Name == b.Name && a.Digest() == b.Digest() && a.SignedBy == b.SignedBy && a.Signature == b.Signature && a.Description == b.Description
}

func sameNode(a, b *yaml.Node) bool {
	return a != nil && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, sameNode)
}

// entryNodes returns the fields that an entry sets.
func entryNodes(e Entry) map[string]*yaml.Node {
	nodes := map[string]*yaml.Node{}
	for key, value := range map[string]string{
		"name": e.Name, "description": e.Description, "program": e.Program, "dir": e.Dir,
		"run": string(e.Run), "timeout": e.Timeout, "signed_by": string(e.SignedBy), "signature": e.Signature,
	} {
		if value != "" {
			nodes[key] = yamlfile.Text(value)
		}
	}
	for key, values := range map[string][]string{
		"argv": e.Argv, "pass_env": e.PassEnv, "secrets": e.Secrets, "files": e.Files, "inputs": e.Inputs, "outputs": e.Outputs,
	} {
		if len(values) > 0 {
			nodes[key] = yamlfile.Texts(values, len(strings.Join(values, ", ")) <= 72)
		}
	}
	if len(e.Env) > 0 {
		nodes["env"] = &yaml.Node{Kind: yaml.MappingNode}
		for _, name := range slices.Sorted(maps.Keys(e.Env)) {
			setField(nodes["env"], name, yamlfile.Text(e.Env[name]))
		}
	}
	if e.Runner {
		nodes["runner"] = &yaml.Node{Kind: yaml.ScalarNode, Value: "true"}
	}
	if e.Approvals != 0 {
		nodes["approvals"] = &yaml.Node{Kind: yaml.ScalarNode, Value: strconv.Itoa(e.Approvals)}
	}
	return nodes
}

func field(mapping *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if len(pair) == 2 && pair[0].Value == key {
			return pair[1]
		}
	}
	return nil
}

// setField keeps the comments of a value that it replaces, and of the list items
// that stay.
func setField(mapping *yaml.Node, key string, value *yaml.Node) {
	old := field(mapping, key)
	if old == nil {
		mapping.Content = append(mapping.Content, yamlfile.Text(key), value)
		return
	}
	if n := len(old.Content); old.Kind == yaml.SequenceNode && n > 0 && n <= len(value.Content) &&
		slices.EqualFunc(old.Content, value.Content[:n], sameNode) {
		old.Content = append(old.Content, value.Content[n:]...)
		return
	}
	value.HeadComment, value.LineComment, value.FootComment = old.HeadComment, old.LineComment, old.FootComment
	i := slices.Index(mapping.Content, old)
	mapping.Content[i] = value
	// A comment at the end of the line belongs to a value that is on that line,
	// and otherwise to the key.
	keyNode := mapping.Content[i-1]
	comment := cmp.Or(value.LineComment, keyNode.LineComment)
	if value.Kind == yaml.ScalarNode || value.Style == yaml.FlowStyle {
		value.LineComment = comment
		keyNode.LineComment = ""
	} else {
		value.LineComment = ""
		keyNode.LineComment = comment
	}
}
