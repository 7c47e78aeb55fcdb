package bind

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// This file gives a program one name, on file systems that let it be written in several ways.

// plainName returns the one name by which policies know a program on PATH. GIT and git.exe must not get past a rule about git.
func plainName(file string) string {
	folder, name := filepath.Split(file)
	lower := strings.ToLower(name)
	switch {
	case runtime.GOOS == "windows":
		return statement.PlainProgram(name)
	case lower != name && listedName(folder, name) == lower:
		return lower
	}
	return name
}

// sameProgram reports whether a path leads to a real one, however a file system lets that be spelled.
func sameProgram(path, real string) bool {
	path = workspace.Resolve(path)
	first, errFirst := os.Stat(path)
	second, errSecond := os.Stat(real)
	return strings.EqualFold(path, real) && errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

// listedPath is listedName for each part of a path from a folder.
func listedPath(folder, name string) string {
	parts := strings.Split(name, "/")
	for i, part := range parts {
		parts[i] = listedName(folder, part)
		folder = filepath.Join(folder, part)
	}
	return strings.Join(parts, "/")
}

// listedName returns a name as its folder spells it. It lists the folder only if that ignores case.
func listedName(folder, name string) string {
	other := strings.ToLower(name)
	if other == name {
		other = strings.ToUpper(name)
	}
	if _, err := os.Lstat(filepath.Join(folder, other)); err != nil || other == name {
		return name
	}
	entries, _ := os.ReadDir(folder)
	listed := name
	for _, entry := range entries {
		if entry.Name() == name {
			return name
		}
		if strings.EqualFold(entry.Name(), name) {
			listed = entry.Name()
		}
	}
	return listed
}
