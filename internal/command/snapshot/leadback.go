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
	"sync"

	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// Installers spell out the workspace's path in a few files, such as the #! lines in a .venv. Through
// those a snapshot would run the workspace's code and not its own, so its command does not get them.

// mostFollowed bounds the paths of one file that are looked up.
const mostFollowed = 16

var absolutePath = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)(?:^|#!|[\s"'=:])(/[^\s"':;]+)`) })

// LeaveOutWaysBack returns the files that lead into one of the roots, by any spelling. Starting removes them.
func (c *Copy) LeaveOutWaysBack(roots []string) ([]string, error) {
	within, followed := workspace.Workspace{Roots: roots}, map[string]bool{}
	leadsBack := func(text []byte) bool {
		for _, found := range absolutePath().FindAllSubmatchIndex(text, mostFollowed) {
			name, rest := string(text[found[2]:found[3]]), text[found[2]:]
			if _, known := followed[name]; !known {
				followed[name] = within.Follow(name).Controlled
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
		if installed && leadsBack(content) || bytes.HasPrefix(first, []byte("#!")) && leadsBack(first) {
			c.waysBack = append(c.waysBack, name)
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

func (c *Copy) removeWaysBack() error {
	for _, name := range c.waysBack {
		if err := os.Remove(filepath.Join(c.Root, name)); err != nil {
			return err
		}
	}
	return nil
}
