package snapshot

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// Installers spell out the workspace's path in a few files, such as the #! lines in a .venv. Through
// those a snapshot would run the workspace's code and not its own, so they are made to fail.

// mostFollowed bounds the paths that are looked up for one snapshot. Any further one counts as leading back.
const mostFollowed = 50_000

var absolutePath = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)(?:^|#!|[\s"'=:])(/[^\s"':;]+)`) })

// A WayBack is a file of the copy that leads into the workspace.
type WayBack struct {
	Path string
	// Installed is set on an installer's file, which loses its text. Any other loses only its run bit.
	Installed bool
}

// FindWaysBack returns the files that lead into one of the roots, by any spelling. Starting disables them.
func (c *Copy) FindWaysBack(roots []string) ([]WayBack, error) {
	within, followed := workspace.Workspace{Roots: roots}, map[string]bool{}
	leadsBack := func(text []byte) bool {
		for _, found := range absolutePath().FindAllSubmatchIndex(text, -1) {
			name, rest := string(text[found[2]:found[3]]), text[found[2]:]
			if _, known := followed[name]; !known {
				followed[name] = len(followed) >= mostFollowed || within.Follow(name).Controlled
			}
			// A root may have a space in it.
			if followed[name] || slices.ContainsFunc(roots, func(root string) bool { return len(root) > len(name) && bytes.HasPrefix(rest, []byte(root)) }) {
				return true
			}
		}
		return false
	}
	c.waysBack = nil
	for _, name := range slices.Sorted(maps.Keys(c.items)) {
		item, installed := c.items[name], c.isInstalled(name)
		if item.Kind != filetree.Text || !installed && !item.Runnable {
			continue
		}
		content, err := os.ReadFile(filepath.Join(c.Root, name))
		if err != nil {
			return nil, err
		}
		first, _, _ := bytes.Cut(content, []byte("\n"))
		if installed && (item.Size > filetree.MaxShownBytes || leadsBack(content)) || bytes.HasPrefix(first, []byte("#!")) && leadsBack(first[:min(len(first), 4096)]) {
			c.waysBack = append(c.waysBack, WayBack{name, installed})
		}
	}
	return c.waysBack, nil
}

// isInstalled reports whether a file is one in which pip, uv or pnpm says where the project is.
func (c *Copy) isInstalled(name string) bool {
	folder, base := path.Dir(name), path.Base(name)
	switch path.Base(folder) {
	case "bin":
		_, inEnvironment := c.items[path.Join(folder, "../pyvenv.cfg")]
		return inEnvironment
	case ".bin":
		return filetree.Dependency(folder)
	case "site-packages":
		return path.Ext(base) == ".pth" || path.Ext(base) == ".egg-link" || strings.HasPrefix(base, "_") && strings.Contains(base, "editable")
	}
	return false
}

// disable leaves an installer's file able to start, or PATH and make would pass over it to something else.
func (c *Copy) disable(way WayBack) error {
	real, item := filepath.Join(c.Root, way.Path), c.items[way.Path]
	before, err := os.Lstat(real)
	if err != nil {
		return err
	}
	if !way.Installed {
		item.Runnable = false
		c.items[way.Path] = item
		return os.Chmod(real, before.Mode()&^0o111)
	}
	var content []byte
	if path.Base(path.Dir(way.Path)) != "site-packages" {
		content = []byte("#!/bin/sh\necho 'kgov: a script that leads into the workspace cannot be used in a snapshot' >&2\nexit 126\n")
	}
	item.Size, item.Digest = int64(len(content)), statement.DigestOf(content)
	c.items[way.Path] = item // so that it does not count as written by the command
	return errors.Join(os.WriteFile(real, content, before.Mode()), os.Chtimes(real, before.ModTime(), before.ModTime()))
}
