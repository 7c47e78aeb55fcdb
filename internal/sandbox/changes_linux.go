package sandbox

import (
	"cmp"
	"context"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// autorunPatterns match what a shell, an editor, an agent's client, a manager of git's
// hooks or a CI service obeys unasked. Git's own files are known by gitPart.
func autorunPatterns() filetree.Patterns {
	return strings.Fields(`
		.envrc .direnv mise.toml .mise.toml mise.local.toml .mise.local.toml
		.vscode *.code-workspace .idea .zed .devcontainer .devcontainer.json .nvim.lua .nvimrc .exrc .vimrc .dir-locals.el
		**/.claude/settings*.json **/.claude/hooks **/.claude/commands **/.claude/agents **/.claude/skills .mcp.json
		**/.codex/*.toml **/.codex/*.json **/.codex/hooks **/.codex/rules **/.cursor/*.json **/.cursor/hooks .gemini opencode.json
		.husky .githooks .pre-commit-config.yaml lefthook*.yml .lefthook*.yml .gitmodules **/.git/**/git-rebase-todo
		/.github/workflows /.github/hooks /.gitlab-ci.yml`)
}

// A fingerprint differs once a file is changed.
type fingerprint struct {
	// stamps are those of the name and, if it is a link, of what it leads to.
	stamps [2]stamp
	// content is set if the file was so new that another write might leave its stamp as it is.
	content statement.Digest
	sealed  bool
}

type stamp struct {
	inode         uint64
	size, changed int64
}

func stampsOf(path string) (stamps [2]stamp, found bool) {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil {
		return stamps, false
	}
	stamps[0] = stamp{stat.Ino, stat.Size, stat.Ctim.Nano()}
	if stat.Mode&unix.S_IFMT == unix.S_IFLNK && unix.Stat(path, &stat) == nil {
		stamps[1] = stamp{stat.Ino, stat.Size, stat.Ctim.Nano()}
	}
	return stamps, true
}

func contentOf(path string) statement.Digest { return statement.DigestOf([]byte(readSmall(path))) }

// fingerprints are those of the files that run by themselves, by absolute path.
type fingerprints map[string]fingerprint

func (prints fingerprints) add(path string) {
	stamps, found := stampsOf(path)
	if !found {
		return
	}
	taken := fingerprint{stamps: stamps}
	if max(stamps[0].changed, stamps[1].changed) > time.Now().Add(-settleTime).UnixNano() {
		taken.content = contentOf(path)
	}
	prints[path] = taken
}

func (prints fingerprints) addFinds(top string, finds []find) {
	for _, f := range finds {
		switch {
		case f.marks&isSealed != 0:
			prints[filepath.Join(top, f.path)] = fingerprint{sealed: true}
		case f.marks&runsLater != 0 && f.marks&isFolder == 0:
			prints.add(filepath.Join(top, f.path))
		case f.marks&(runsLater|steersGit) == runsLater && filepath.Base(f.path) == "hooks": // as in a bare repository
			prints.addTrees(filepath.Join(top, f.path))
		}
	}
}

// addTrees adds the files at or under each path, but for git's samples.
func (prints fingerprints) addTrees(paths ...string) {
	for _, top := range paths {
		_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && !isSample(path) {
				prints.add(path)
			}
			return nil
		})
	}
}

// addFiles adds each path that is not a folder.
func (prints fingerprints) addFiles(paths []string) {
	for _, path := range paths {
		if isFile(path) {
			prints.add(path)
		}
	}
}

// isFile reports whether there is anything but a folder, or a link to one, at a path.
func isFile(path string) bool {
	var stat unix.Stat_t
	found := unix.Stat(path, &stat) == nil || unix.Lstat(path, &stat) == nil
	return found && stat.Mode&unix.S_IFMT != unix.S_IFDIR
}

// changes searches again, and compares with what there was at the start.
func (c *covers) changes() (list []Change, err error) {
	now := fingerprints{}
	for _, s := range c.searches {
		finds, err := s.run(context.Background())
		if err != nil {
			return nil, err
		}
		now.addFinds(s.top, finds)
	}
	now.addTrees(c.named...)
	now.addFiles(c.namedFiles)
	note := func(path string, kind ChangeKind) {
		list = append(list, Change{strings.TrimPrefix(path, c.layout.root+"/"), kind})
	}
	for path, after := range now {
		before, existed := c.before[path]
		switch {
		case after.sealed && !before.sealed:
			note(path, Unreadable)
		case !existed:
			note(path, Added)
		case after.stamps != before.stamps || before.content != "" && before.content != cmp.Or(after.content, contentOf(path)):
			note(path, Changed)
		}
	}
	for path := range c.before {
		_, remains := now[path]
		if !remains {
			note(path, Removed)
		}
	}
	for path, real := range c.leadsTo {
		if arrival(path, workspace.Resolve(path)) != real {
			note(path, Changed)
		}
	}
	slices.SortStableFunc(list, func(a, b Change) int { return cmp.Compare(a.Path, b.Path) })
	return slices.CompactFunc(list, func(a, b Change) bool { return a.Path == b.Path }), nil
}
