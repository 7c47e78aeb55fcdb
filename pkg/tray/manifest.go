package tray

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/zqk-governance/kgov/internal/command/bind"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/internal/yamlfile"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
	"github.com/zqk-governance/kgov/pkg/zqk"
)

const (
	// ManifestPath is where a workspace keeps its entries.
	ManifestPath = ".zqk/tray.yaml"
	// OwnManifestPath is where a ZQK workspace keeps the entries that ZQK would refuse,
	// or whose fields it would erase.
	OwnManifestPath = ".zqk/tray.kgov.yaml"
	// MaxManifestBytes bounds each of the two.
	MaxManifestBytes = 8 << 20
)

// An Entry is a named command. Its Pins are empty until Tray.Pin fills them.
type Entry struct {
	statement.Entry
	// Description is for people. No signature covers it.
	Description string
	// BuiltIn is set on ZQK's own entries, which the file does not hold.
	BuiltIn bool
}

// A Manifest is the entries of one workspace.
type Manifest struct {
	// Entries are ZQK's built-ins, in a ZQK workspace, and then those of each file.
	Entries []Entry

	shared, own *manifestFile
	inZQK       bool
}

// A manifestFile is one of a manifest's files, which need not exist.
type manifestFile struct {
	// name is from the root. Path has its links followed, so that an edit lands
	// where a read came from.
	name, path string
	saved      []byte
	parsed     *yamlfile.File
	entries    []Entry
}

// A parser reads the content of the manifest's file with a name.
type parser func(name string, saved []byte) (*manifestFile, error)

// loadManifest reads the manifest under a workspace's real root.
func loadManifest(root string, parse parser) (*Manifest, error) {
	shared, err := loadManifestFile(root, ManifestPath, parse)
	if err != nil {
		return nil, err
	}
	own, err := loadManifestFile(root, OwnManifestPath, parse)
	if err != nil {
		return nil, err
	}
	m := &Manifest{shared: shared, own: own, inZQK: isZQKWorkspace(root)}
	if m.inZQK {
		for _, builtIn := range zqk.BuiltIns() {
			m.Entries = append(m.Entries, Entry{builtIn.Entry, builtIn.Description, true})
		}
	}
	m.merge(shared.entries)
	m.merge(own.entries)
	return m, nil
}

// LoadConfined reads the manifest under a real root, for a caller who may not know what lies
// outside. It refuses a link that leads out, whatever is at the other end.
func LoadConfined(root string) (*Manifest, error) {
	inside, err := os.OpenRoot(root)
	if err != nil {
		return nil, err
	}
	defer func() { _ = inside.Close() }()
	for _, name := range []string{ManifestPath, OwnManifestPath} {
		if _, err := inside.Stat(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fault.New(statement.ErrMalformed, "put the file itself there, with no link on the way", "%s cannot be read inside the workspace", name)
		}
	}
	return loadManifest(root, parseManifest)
}

func loadManifestFile(root, name string, parse parser) (*manifestFile, error) {
	path := workspace.Resolve(filepath.Join(root, name))
	if !workspace.Within(root, path) {
		return nil, fault.New(statement.ErrMalformed, "replace the link with the file itself", "%s leads out of the workspace", name)
	}
	saved, err := readManifestFile(root, name, path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	file, err := parse(name, saved)
	if err != nil {
		return nil, err
	}
	file.path = path
	return file, nil
}

func readManifestFile(root, name, path string) ([]byte, error) {
	file, err := bind.OpenInside(root, path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return text.ReadAll(file, name, MaxManifestBytes)
}

// isZQKWorkspace looks for ZQK's own folders, and follows no link out of root.
func isZQKWorkspace(root string) bool {
	inside, err := os.OpenRoot(root)
	if err != nil {
		return false
	}
	defer func() { _ = inside.Close() }()
	return slices.ContainsFunc([]string{"process", "specs", "keystore"}, func(name string) bool {
		info, err := inside.Stat(filepath.Join(".zqk", name))
		return err == nil && info.IsDir()
	})
}

// merge does as ZQK does: an entry takes the place of an earlier one with its name.
func (m *Manifest) merge(entries []Entry) {
	if len(entries) == 0 {
		return
	}
	places := make(map[string]int, len(m.Entries))
	for i, entry := range m.Entries {
		places[entry.Name] = i
	}
	for _, entry := range entries {
		if i, known := places[entry.Name]; known {
			m.Entries[i] = entry
		} else {
			m.Entries = append(m.Entries, entry)
		}
	}
}

func entryNamed(entries []Entry, name string) (Entry, bool) {
	i := slices.IndexFunc(entries, func(e Entry) bool { return e.Name == name })
	if i < 0 {
		return Entry{}, false
	}
	return entries[i], true
}

// suitsZQK reports whether ZQK accepts an entry, and keeps all of it when it writes its file.
func suitsZQK(entry Entry) bool {
	entry.Pins = nil
	return entry.PlainZQK() && len(entry.Argv) > 0
}

// Entry returns the entry with a name.
func (m *Manifest) Entry(name string) (Entry, error) {
	entry, found := entryNamed(m.Entries, name)
	if !found {
		return Entry{}, fault.New(kernel.ErrNotFound, "`kgov tray list` shows the entries, and `kgov tray add NAME -- PROGRAM ARGS` makes one",
			"there is no tray entry %q", name)
	}
	return entry, nil
}

// entryKeys are in the order in which they are written.
var entryKeys = []string{"name", "description", "program", "argv", "dir", "env", "pass_env", "secrets", "files", "inputs", "run", "runner", "outputs", "approvals", "timeout", "signed_by", "signature"}

func parseManifest(name string, saved []byte) (*manifestFile, error) {
	file, err := yamlfile.Parse(name, saved)
	if err != nil {
		return nil, err
	}
	m := &manifestFile{name: name, saved: saved, parsed: file}
	if !file.Top().Present() {
		return m, file.Err()
	}
	top := file.Top().Fields("$schema", "version", "entries")
	if version := top.Need("version"); version.Int() < 1 {
		version.Failf("write version: 1", "the version must be 1 or more")
	}
	lines := map[string]int{}
	for _, item := range top.Get("entries").List() {
		entry := readEntry(item.Fields(entryKeys...))
		if first, repeated := lines[entry.Name]; repeated {
			item.Failf("rename or remove one of them", "the name %s is used on line %d too", entry.Name, first)
		}
		lines[entry.Name] = item.Line()
		m.entries = append(m.entries, entry)
	}
	return m, file.Err()
}

func readEntry(fields yamlfile.Fields) Entry {
	entry := Entry{
		Description: fields.Get("description").Text(),
		Entry: statement.Entry{
			Name:      fields.Need("name").Text(),
			Program:   fields.Get("program").Text(),
			Argv:      fields.Get("argv").Texts(),
			Dir:       fields.Get("dir").Text(),
			Env:       fields.Get("env").TextMap(),
			PassEnv:   fields.Get("pass_env").Texts(),
			Files:     fields.Get("files").Texts(),
			Secrets:   fields.Get("secrets").Texts(),
			Inputs:    fields.Get("inputs").Texts(),
			Outputs:   fields.Get("outputs").Texts(),
			Run:       statement.RunMode(fields.Get("run").Text()),
			Runner:    fields.Get("runner").Bool(),
			Approvals: fields.Get("approvals").Int(),
			Timeout:   fields.Get("timeout").Text(),
			SignedBy:  statement.AccountID(fields.Get("signed_by").Text()),
			Signature: fields.Get("signature").Text(),
		},
	}
	fields.Get("name").Check(statement.CheckEntryName(entry.Name))
	fields.Check(fault.Wrapf(entry.Check(), "entry %s", entry.Name))
	return entry
}
