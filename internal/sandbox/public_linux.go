package sandbox

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/zqk-governance/kgov/pkg/workspace"
)

// This file says which files with private names need no cover.

// maxIndexBytes is the most that is read of git's index.
const maxIndexBytes = 256 << 20

// mayTrack looks for a path in git's index, where it follows its length or further
// flags. Version 4 shortens paths, so it may have any.
func mayTrack(index []byte, name string) bool {
	if bytes.HasPrefix(index, []byte("DIRC\x00\x00\x00\x04")) {
		return true
	}
	for {
		at := bytes.Index(index, []byte(name+"\x00"))
		if at <= 0 {
			return false
		}
		if index[at-1] == byte(len(name)) || index[at-1] == 0 {
			return true
		}
		index = index[at+len(name):]
	}
}

// isPublic reports whether something with a private name need not be covered. What is
// in a public folder is judged file by file.
func (c *covers) isPublic(s *search, f find, id identity, stat *unix.Stat_t) bool {
	path := filepath.Join(s.top, f.path)
	if !s.remembers(id) && isLibrary(s, f) {
		return true
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		index, name := c.indexOf(path)
		return !s.remembers(id) && (bytes.Contains(index, []byte(name+"/")) || exists(path+"/pyvenv.cfg"))
	case unix.S_IFLNK:
		target, _ := os.Readlink(path)
		real, inside := c.target(path)
		return c.indexHas(path, []byte(target)) && (!inside || c.gitHas(real))
	}
	return c.gitHas(path) || strings.EqualFold(filepath.Ext(path), ".pem") && onlyCertificates(readSmall(path))
}

// environmentParts are what a virtual environment has at its top.
const environmentParts = "pyvenv.cfg bin lib lib64 include share .gitignore CACHEDIR.TAG"

// isLibrary reports whether a find is private only by the name of a folder that is installed
// code: a package's folder named credentials, or a virtual environment named .env.
func isLibrary(s *search, f find) bool {
	folder, name := filepath.Split(f.path)
	if f.marks&isFolder == 0 && s.private.Match(s.as+folder, name) {
		return false
	}
	start, installed := 0, false
	for part := range strings.SplitSeq(f.path, "/") {
		end := start + len(part)
		if !installed && s.private.Match(s.as+f.path[:start], part) {
			// The program can make any folder look like one, so what else is in there stays private.
			next, _, _ := strings.Cut(strings.TrimPrefix(f.path[end:], "/"), "/")
			installed = (next == "" || slices.Contains(strings.Fields(environmentParts), next)) && exists(filepath.Join(s.top, f.path[:end], "pyvenv.cfg"))
			if !installed {
				return false
			}
		}
		installed = installed || part == "node_modules" || part == "site-packages"
		start = end + 1
	}
	return installed
}

// onlyCertificates reports whether a text is a bundle of certificates, which are public.
func onlyCertificates(text string) bool {
	inside := false
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		switch {
		case line == "-----BEGIN CERTIFICATE-----" || line == "-----END CERTIFICATE-----":
			inside = !inside
		case strings.HasPrefix(line, "-") || !inside && line != "" && line[0] != '#':
			return false
		}
	}
	return !inside && strings.Contains(text, "-----BEGIN CERTIFICATE-----")
}

// indexOf returns git's index of the nearest checkout, and the path as it has it.
func (c *covers) indexOf(path string) (index []byte, name string) {
	for folder := filepath.Dir(path); workspace.Within(c.layout.root, folder); folder = filepath.Dir(folder) {
		index, known := c.indexes[folder]
		if !known {
			file := gitFolder(folder) + "/index"
			if exists(file) && c.layout.inPlace(workspace.Resolve(file)) {
				index, _ = readRegular(file, maxIndexBytes)
			}
			c.indexes[folder] = index
		}
		if index != nil {
			return index, path[len(folder)+1:]
		}
	}
	return nil, path
}

// gitHas reports whether `git show` would give a file's content anyway.
func (c *covers) gitHas(path string) bool {
	if !mayTrack(c.indexOf(path)) {
		return false
	}
	content, ok := readReal(path, smallBytes)
	return ok && c.indexHas(path, content)
}

// indexHas looks for the content's object id. The program can write the index, but
// cannot put an id there without knowing the content.
func (c *covers) indexHas(path string, content []byte) bool {
	index, _ := c.indexOf(path)
	object := append([]byte("blob "+strconv.Itoa(len(content))+"\x00"), content...)
	short, long := sha1.Sum(object), sha256.Sum256(object)
	return bytes.Contains(index, short[:]) || bytes.Contains(index, long[:])
}
