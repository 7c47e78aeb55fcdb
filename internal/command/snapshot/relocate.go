package snapshot

import (
	"bytes"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// Installers spell out the workspace's path in a few files, such as the #! lines in a .venv.
// Left as they are, those would have a snapshot run the workspace's code and not its own.

// relocate points such files at the copy, and refuses any other script that starts a program of the workspace.
func (c *Copy) relocate(roots []string) error {
	var quoted []string
	// A worktree's root may start with another.
	for _, root := range slices.SortedFunc(slices.Values(roots), func(a, b string) int { return len(b) - len(a) }) {
		quoted = append(quoted, regexp.QuoteMeta(strings.ToValidUTF8(root, "\uFFFD")))
	}
	spelled := regexp.MustCompile(`(?m)(^|#!|[\s"'=:])(?:` + strings.Join(quoted, "|") + `)([/\\"'\r]|$)`)
	for _, name := range slices.Sorted(maps.Keys(c.items)) {
		item, installed := c.items[name], c.isInstalled(name)
		if item.Kind != filetree.Text || !installed && !item.Runnable {
			continue
		}
		content, err := os.ReadFile(filepath.Join(c.Root, name))
		if err != nil {
			return err
		}
		first, _, _ := bytes.Cut(content, []byte("\n"))
		switch {
		case installed && spelled.Match(content):
			err = c.rewrite(name, spelled.ReplaceAll(content, []byte("${1}"+strings.ReplaceAll(c.Root, "$", "$$")+"${2}")))
		case bytes.HasPrefix(first, []byte("#!")) && spelled.Match(first):
			err = fault.New(statement.ErrMalformed, "start it with #!/usr/bin/env; or, if the command does not use it, list the snapshot's files with --pin",
				"the first line of %q leads into the workspace, and a snapshot must use only its own copy", name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// isInstalled reports whether a file is one in which pip, uv or pnpm says where the project is.
func (c *Copy) isInstalled(name string) bool {
	folder, base := path.Dir(name), path.Base(name)
	switch path.Base(folder) {
	case "bin":
		_, inEnvironment := c.items[path.Join(folder, "../pyvenv.cfg")]
		return inEnvironment || filetree.Dependency(folder)
	case ".bin":
		return filetree.Dependency(folder)
	case "site-packages":
		return path.Ext(base) == ".pth" || path.Ext(base) == ".egg-link" || strings.HasPrefix(base, "_") && strings.Contains(base, "editable")
	}
	return base == "pyvenv.cfg"
}

// rewrite changes a file of the copy, which then does not count as written by the command.
func (c *Copy) rewrite(name string, content []byte) error {
	real, item := filepath.Join(c.Root, name), c.items[name]
	before, err := os.Lstat(real)
	if err != nil {
		return err
	}
	item.Size, item.Digest = int64(len(content)), statement.DigestOf(content)
	c.items[name] = item
	return fault.Combine(os.WriteFile(real, content, before.Mode()), os.Chtimes(real, before.ModTime(), before.ModTime()))
}
