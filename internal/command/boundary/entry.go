package boundary

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/tray"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// stat looks a workspace path up, and goes no further than a link that leads out.
func stat(w workspace.Workspace, name string) error {
	root, err := os.OpenRoot(w.Root)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	_, err = root.Stat(filepath.FromSlash(name))
	return err
}

// Manifest reads a workspace's tray. All that its errors can quote is the agent's to read.
func Manifest(w workspace.Workspace) (*tray.Manifest, error) {
	manifest, err := tray.LoadConfined(w.Root)
	if err != nil {
		return nil, fault.As(kernel.ErrMalformed, "", err)
	}
	return manifest, nil
}

// entryOf returns the command that words ask for.
func entryOf(w workspace.Workspace, words Words) (entry statement.Entry, err error) {
	if (words.Entry == "") == (words.Typed == nil) {
		return entry, fault.New(kernel.ErrMalformed, "", "name either an entry or a command")
	}
	if typed := words.Typed; typed != nil {
		entry = statement.Entry{
			Program: typed.Program, Argv: typed.Argv, Dir: typed.Dir, Files: typed.Files, Env: typed.Env, PassEnv: typed.PassEnv,
			Secrets: typed.Secrets, Run: typed.Run, Outputs: typed.Outputs, Timeout: typed.Timeout,
		}
		return entry, checkMistakes(w, entry, words)
	}
	manifest, err := Manifest(w)
	if err != nil {
		return entry, err
	}
	named, err := manifest.Entry(words.Entry)
	if err != nil {
		return entry, fault.New(kernel.ErrNotFound, "`kgov tray list`, or over MCP list_tray, shows the entries", "there is no tray entry %q", words.Entry)
	}
	return named.Entry, checkMistakes(w, named.Entry, words)
}

// checkMistakes names the mistakes that show without a look outside.
func checkMistakes(w workspace.Workspace, entry statement.Entry, words Words) error {
	whole := entry
	whole.Argv = slices.Concat(entry.Argv, words.Args)
	if err := fault.Combine(whole.Check(), statement.CheckReason(words.Reason)); err != nil {
		return err
	}
	if entry.Signature != "" {
		return nil // a file that is gone breaks the signature, and that denial is logged
	}
	needed := slices.DeleteFunc(slices.Clone(entry.Files), func(name string) bool { return strings.ContainsAny(name, filetree.GlobCharacters) })
	needed = append(needed, entry.Dir)
	if strings.Contains(entry.Program, "/") && !filepath.IsAbs(entry.Program) {
		needed = append(needed, path.Join(entry.Dir, entry.Program))
	}
	for _, name := range needed {
		if errors.Is(stat(w, path.Clean(name)), fs.ErrNotExist) {
			return fault.New(kernel.ErrNotFound, "dir and pins start at the workspace root, and a program with a slash starts at dir", "there is no %q in the workspace", name)
		}
	}
	return nil
}
