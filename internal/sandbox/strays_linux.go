package sandbox

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// A stray is a secret or a named pipe in a folder that is shown read-only.
// Toolchains are too large to search at each start, so only the places where people and
// package managers put such things are looked at.

const (
	// systemPrefixes hold, or have an etc with, settings for every user.
	systemPrefixes = "/etc /opt /usr /usr/local /home/linuxbrew/.linuxbrew"
	// serviceFolder is where Homebrew's databases keep their files and sockets.
	serviceFolder = "/home/linuxbrew/.linuxbrew/var"
	// installations match, from a version manager's folder, each thing that it has installed.
	installations = "versions/* versions/node/* node-versions/*/installation tools/image/node/* installs/*/* envs/* venvs/* pipx/venvs/* share/uv/tools/* " +
		"candidates/*/* plugins/* global/* nodejs/* pypoetry/virtualenvs/*"
	// settingsFiles, from an installation or its etc, are needed unless they hold a credential.
	settingsFiles = "npmrc yarnrc .yarnrc .yarnrc.yml pip.conf uv.toml .condarc condarc gemrc .gemrc gitconfig environment vars " +
		"pipx_metadata.json uv-receipt.toml .git/config conda-meta/state conda/activate.d/env_vars.sh .mambarc " +
		"bin/activate bin/postactivate lib/node_modules/npm/npmrc bunfig.toml .bunfig.toml hooks.json go.env environments/default " +
		"user/db repo/repos-config config.yaml gradle.properties conf/settings.xml maven/settings.xml"
	// needlessFiles may hold a credential in any form, and no build reads them.
	needlessFiles = "conda-meta/history pkgs/urls pkgs/urls.txt conf/management/jmxremote.password jre/lib/management/jmxremote.password"
	// logFolders, such as opam's, may hold all of your variables.
	logFolders        = "log logs"
	credentialFolders = ".ssh .gnupg .aws .azure .kube .docker"
)

// addInstallations has what a version manager has installed looked at for strays.
func (l *layout) addInstallations(manager string) {
	for pattern := range strings.FieldsSeq(installations) {
		found, _ := fs.Glob(os.DirFS(manager), pattern)
		for _, path := range found {
			l.prefixes = append(l.prefixes, workspace.Resolve(filepath.Join(manager, path)))
		}
	}
}

// coverStrays looks at the top of each folder that is shown unasked, and in its etc. A folder
// that was asked for may show its secrets, but is searched for ways out.
func (c *covers) coverStrays(ctx context.Context, private filetree.Patterns) error {
	l := c.layout
	folders := slices.Concat(strings.Fields(systemPrefixes), l.prefixes)
	programs, _ := os.ReadDir("/opt")
	for _, program := range programs {
		if program.IsDir() {
			folders = append(folders, "/opt/"+program.Name())
		}
	}
	for _, path := range l.wanted {
		if !withinAny(strings.Fields(systemFolders), path) {
			folders = append(folders, path)
		}
	}
	slices.Sort(folders)
	matcher := private.Matcher()
	for _, folder := range slices.Compact(folders) {
		if c.lookForStrays(folder, matcher) {
			c.lookForStrays(filepath.Join(folder, "etc"), matcher)
		}
	}
	for _, folder := range l.asked {
		err := c.coverPipes(ctx, folder)
		if err != nil {
			return fault.Wrap(err, "searching for named pipes")
		}
	}
	return nil
}

// lookForStrays covers those that are right in a folder, and reports whether it has an etc.
func (c *covers) lookForStrays(folder string, private *filetree.Matcher) (hasEtc bool) {
	if !c.layout.shows(folder) || c.layout.inPlace(folder) || withinAny(c.layout.asked, folder) {
		return false
	}
	files, keys, logs := strings.Fields(settingsFiles+" "+needlessFiles), strings.Fields(credentialFolders), strings.Fields(logFolders)
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		name, kind := entry.Name(), entry.Type()
		switch {
		case kind == fs.ModeSymlink: // what it leads to is judged where it is
		case kind == fs.ModeNamedPipe || slices.Contains(keys, name) || entry.IsDir() && slices.Contains(logs, name):
			c.coverStray(filepath.Join(folder, name))
		case private.Match("", name):
			path := filepath.Join(folder, name)
			if !onlyCertificates(readSmall(path)) {
				c.coverStray(path)
			}
		default:
			hasEtc = hasEtc || name == "etc"
			for _, file := range files {
				rest, starts := strings.CutPrefix(file, name)
				if starts && (rest == "" || rest[0] == '/') {
					c.judgeSettings(folder, file)
				}
			}
		}
	}
	return hasEtc
}

func (c *covers) judgeSettings(folder, file string) {
	path := filepath.Join(folder, file)
	switch {
	case !exists(path):
	case filepath.Base(file) == "settings.xml":
		// Maven's own has passwords in its comments, and Maven refuses an empty one.
		path = workspace.Resolve(path)
		var stat unix.Stat_t
		if holdsCredential(withoutComments(readSmall(path))) && c.isStray(path) && unix.Lstat(path, &stat) == nil {
			c.guardAs(doCover, path, &stat, c.addCopy("<settings/>\n"))
		}
	case slices.Contains(strings.Fields(needlessFiles), file) || holdsCredential(readSmall(path)):
		c.coverStray(workspace.Resolve(path))
	}
}

// withoutComments drops the comments of XML.
func withoutComments(xml string) (kept string) {
	for xml != "" {
		before, comment, _ := strings.Cut(xml, "<!--")
		kept += before
		_, xml, _ = strings.Cut(comment, "-->")
	}
	return kept
}

// holdsCredential reports whether settings name one, or have a login in an address.
func holdsCredential(settings string) bool {
	settings = strings.ToLower(settings)
	for word := range strings.FieldsSeq("token password passwd secret _auth authorization _key apikey") {
		if strings.Contains(settings, word) {
			return true
		}
	}
	return slices.ContainsFunc(strings.Fields(settings), func(word string) bool {
		return strings.Contains(word, "@") && withoutLogin(word) != word
	})
}

func (c *covers) coverPipes(ctx context.Context, folder string) error {
	info, err := os.Stat(folder)
	if err != nil || !info.IsDir() {
		return err
	}
	s, err := newSearch(folder, "", nil)
	if err != nil {
		return err
	}
	finds, err := s.run(ctx)
	if err != nil {
		return err
	}
	for _, f := range finds {
		if f.marks&(isPipe|isSealed) != 0 {
			c.coverStray(filepath.Join(folder, f.path))
		}
	}
	return s.save()
}

func (c *covers) coverStray(path string) {
	if c.isStray(path) {
		c.guard(doCover, path)
	}
}

// isStray spares what is shown in its own right, and the folders on the way there.
func (c *covers) isStray(path string) bool {
	l := c.layout
	needed := slices.ContainsFunc(slices.Concat(l.wanted, l.places, []string{l.home}), func(other string) bool { return workspace.Within(path, other) })
	return l.shows(path) && !l.inPlace(path) && !needed
}
