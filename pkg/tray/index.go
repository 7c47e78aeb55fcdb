package tray

import (
	"bytes"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/release"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// An index spares parsing a large manifest for one entry. It is kept beside the store. Its first
// line says which content it is of, and each other line is a name, a space and that entry in JSON.
// Whatever it cannot answer is left to the parser, so it needs no sync.

// indexedBytes is the size from which parsing a file takes longer than a look in its index.
const indexedBytes = 16 << 10

// indexPath returns "" if a file is to have no index.
func (t *Tray) indexPath(file string, saved []byte) string {
	folder := workspace.HostFolder(t.workspace.DB)
	if len(saved) < indexedBytes || !filepath.IsAbs(folder) || t.workspace.Touches(folder) {
		return ""
	}
	return filepath.Join(folder, "tray-"+string(statement.DigestOf([]byte(filepath.Join(t.workspace.Root, file)))[:16]))
}

func indexHeader(saved []byte) []byte {
	return []byte(release.Name() + " " + string(statement.DigestOf(saved)) + "\n")
}

// parserFor returns a parser whose files may hold only the entry with a name.
func (t *Tray) parserFor(name string) parser {
	return func(file string, saved []byte) (*manifestFile, error) {
		if entry, found := lookUp(t.indexPath(file, saved), saved, name); found {
			return &manifestFile{entries: []Entry{entry}}, nil
		}
		parsed, err := parseManifest(file, saved)
		if err == nil {
			t.saveIndex(parsed)
		}
		return parsed, err
	}
}

func lookUp(path string, saved []byte, name string) (entry Entry, found bool) {
	if path == "" {
		return entry, false
	}
	index, err := os.ReadFile(path)
	if err != nil || !bytes.HasPrefix(index, indexHeader(saved)) {
		return entry, false
	}
	_, rest, _ := bytes.Cut(index, []byte("\n"+name+" "))
	line, _, _ := bytes.Cut(rest, []byte("\n"))
	err = json.Unmarshal(line, &entry)
	return entry, err == nil && entry.Name == name
}

// saveIndex reports nothing, since a failure costs only time.
func (t *Tray) saveIndex(file *manifestFile) {
	path := t.indexPath(file.name, file.saved)
	if path == "" || atomicfile.MkdirAll(filepath.Dir(path)) != nil {
		return
	}
	index := indexHeader(file.saved)
	for _, entry := range file.entries {
		if line, err := json.Marshal(entry); err == nil {
			index = append(append(append(index, entry.Name+" "...), line...), '\n')
		}
	}
	_ = atomicfile.Write(path, 0o600, os.Rename, atomicfile.Bytes(index))
}
