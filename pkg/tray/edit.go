package tray

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/errors"
	"github.com/gofrs/flock"
	"go.yaml.in/yaml/v3"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/internal/yamlfile"
)

// edit changes one entry of the manifest, or adds it. Update gets the entry as
// it is on disk now; editors take turns, so none undoes another.
func (t *Tray) edit(name string, update func(current Entry, exists bool) (Entry, error)) error {
	lock := flock.New(t.workspace.DB + ".tray")
	if err := lock.Lock(); err != nil {
		return errors.Wrap(err, "locking the manifest")
	}
	defer func() { _ = lock.Close() }()
	m, err := t.Load()
	if err != nil {
		return err
	}
	current, missing := m.Entry(name)
	next, err := update(current, missing == nil)
	if err != nil {
		return err
	}
	content, err := m.with(next)
	if err != nil {
		return err
	}
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(m.path); err == nil {
		mode = info.Mode().Perm()
	}
	if err = os.MkdirAll(filepath.Dir(m.path), 0o755); err == nil {
		err = atomicfile.Write(m.path, mode, atomicfile.Replace, atomicfile.Bytes(content))
	}
	return errors.Wrapf(err, "writing %s", ManifestPath)
}

// with returns the manifest's text with one entry set. It edits the node tree
// and touches only fields that differ, so comments and styles survive.
func (m *Manifest) with(next Entry) ([]byte, error) {
	document, lead := m.file.Document, []byte(nil)
	if !m.file.Top().Present() {
		// A file of comments alone has no node to hang them on.
		if lead, _ = text.Decode(m.saved); len(lead) > 0 {
			lead = append(bytes.TrimRight(lead, "\n"), '\n')
		}
		document = &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.MappingNode}}}
		setField(document.Content[0], "version", &yaml.Node{Kind: yaml.ScalarNode, Value: "1"})
	}
	entries := field(document.Content[0], "entries")
	if entries == nil || len(entries.Content) == 0 {
		entries = &yaml.Node{Kind: yaml.SequenceNode}
		setField(document.Content[0], "entries", entries)
	}
	var old Entry
	i := slices.IndexFunc(entries.Content, func(item *yaml.Node) bool {
		name := field(item, "name")
		return name != nil && name.Value == next.Name
	})
	if i < 0 {
		i, entries.Content = len(entries.Content), append(entries.Content, &yaml.Node{Kind: yaml.MappingNode})
	} else {
		old, _ = m.Entry(next.Name)
	}
	before, after := entryNodes(old), entryNodes(next)
	for _, key := range entryKeys {
		if after[key] != nil && !sameNode(before[key], after[key]) {
			setField(entries.Content[i], key, after[key])
		}
	}

	content, err := yamlfile.Encode(document)
	if err != nil {
		return nil, err
	}
	if content = append(lead, content...); bytes.Contains(m.saved, []byte("\r\n")) {
		content = bytes.ReplaceAll(content, []byte("\n"), []byte("\r\n"))
	}
	return content, m.checkEdit(content, next)
}

// checkEdit reads the new text back. With anchors, a change to one entry can be
// a change to others.
func (m *Manifest) checkEdit(content []byte, next Entry) error {
	wanted := map[string]Entry{}
	for _, entry := range m.Entries {
		if !entry.BuiltIn {
			wanted[entry.Name] = entry
		}
	}
	wanted[next.Name] = next
	edited, err := parseManifest(content)
	if err != nil || len(content) > MaxManifestBytes || len(edited.Entries) != len(wanted) ||
		slices.ContainsFunc(edited.Entries, func(e Entry) bool { return !sameEntry(e, wanted[e.Name]) }) {
		return errors.WithHint(errors.Newf("%s cannot be edited without changing what else it says, and was left alone", ManifestPath),
			"write out the YAML anchors and aliases of "+next.Name+", then try again")
	}
	return nil
}

func sameEntry(a, b Entry) bool {
	a.Pins, b.Pins = nil, nil
	return a.Digest() == b.Digest() && a.SignedBy == b.SignedBy && a.Signature == b.Signature && a.Description == b.Description
}

func sameNode(a, b *yaml.Node) bool {
	return a != nil && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, sameNode)
}

// entryNodes returns the fields that an entry sets.
func entryNodes(e Entry) map[string]*yaml.Node {
	nodes := map[string]*yaml.Node{}
	for key, value := range map[string]string{
		"name": e.Name, "description": e.Description, "program": e.Program, "dir": e.Dir,
		"timeout": e.Timeout, "signed_by": string(e.SignedBy), "signature": e.Signature,
	} {
		if value != "" {
			nodes[key] = yamlfile.Text(value)
		}
	}
	for key, values := range map[string][]string{"argv": e.Argv, "pass_env": e.PassEnv, "files": e.Files} {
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
	if value.Kind != yaml.ScalarNode && value.Style != yaml.FlowStyle && value.LineComment != "" {
		// A block has no line of its own to end with a comment; its key has.
		mapping.Content[slices.Index(mapping.Content, old)-1].LineComment, value.LineComment = value.LineComment, ""
	}
	mapping.Content[slices.Index(mapping.Content, old)] = value
}
