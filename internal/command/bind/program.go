package bind

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// resolveProgram sets the command's Path, which is what starts, and its Program,
// which is what a policy sees. A program that is not installed keeps its bare
// name. One that the workspace controls is returned, to be pinned.
func (r *resolver) resolveProgram(program string) ([]pathInfo, error) {
	path := program
	isBareName := !strings.ContainsAny(program, "/"+string(filepath.Separator))
	if isBareName {
		path = lookPath(r.offPath, program)
		if path == "" {
			r.command.Path, r.command.Program = program, program
			return nil, nil
		}
	}
	p, err := r.locateProgram(path, programExtensions(runtime.GOOS, os.Getenv("PATHEXT")))
	if err == nil && p.controlled && !p.fromOutside {
		if listed := listedPath(r.Root, p.name); listed != p.name {
			p, err = r.locate(r.Root, listed)
		}
	}
	if err != nil {
		return nil, err
	}
	if err := p.checkReliable(); err != nil {
		return nil, err
	}
	r.command.Path, r.command.Program = p.path, p.path

	if !p.controlled {
		// /usr/bin/git is git to a policy, however it is written.
		name := plainName(p.path)
		if isBareName {
			r.command.Program = name
		} else if found := lookPath(r.offPath, name); found != "" && sameProgram(found, p.real) {
			r.command.Program = name
		}
		return nil, nil
	}

	isFile := p.info != nil && p.info.Mode().IsRegular()
	// To a signed entry, a program that is gone is one that has changed.
	goneSinceSigning := p.info == nil && r.command.Entry.Signature != ""
	if !isFile && !goneSinceSigning {
		return nil, fault.New(statement.ErrMalformed, "a program with a slash is found from the command's folder", "the program %q is not a file", program)
	}
	if !filepath.IsAbs(p.name) {
		r.command.Program = "./" + p.name
	}
	return []pathInfo{p}, nil
}

// locateProgram looks up the file that a path would start, on a system that adds one of
// these extensions to a program's name. So ./gradlew is gradlew.bat on Windows.
func (r *resolver) locateProgram(path string, extensions []string) (pathInfo, error) {
	if !slices.Contains(extensions, strings.ToLower(filepath.Ext(path))) {
		for _, extension := range extensions {
			p, err := r.locate(r.dir, path+extension)
			if err != nil || p.hasContent() {
				return p, err
			}
		}
	}
	return r.locate(r.dir, path)
}

// programExtensions returns what a system adds to a program's name, given PATHEXT.
func programExtensions(system, list string) (extensions []string) {
	if system != "windows" {
		return nil
	}
	for extension := range strings.SplitSeq(strings.ToLower(cmp.Or(list, ".com;.exe;.bat;.cmd")), ";") {
		if extension != "" {
			extensions = append(extensions, "."+strings.TrimPrefix(extension, "."))
		}
	}
	return extensions
}

// searchPath returns the folders of PATH, without those that are relative or that
// the workspace has a say in. Programs are found there, and commands are given it.
func searchPath(w workspace.Workspace) []string {
	return orSystemPath(slices.DeleteFunc(absolutePathDirs(), w.Touches))
}

func orSystemPath(dirs []string) []string {
	if len(dirs) > 0 {
		return dirs
	}
	// To a shell, an empty PATH is the current folder.
	if runtime.GOOS == "windows" {
		return []string{`C:\Windows\System32`}
	}
	return []string{"/usr/bin", "/bin"}
}

func absolutePathDirs() (dirs []string) {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if filepath.IsAbs(dir) {
			dirs = append(dirs, filepath.Clean(dir))
		}
	}
	return dirs
}

// lookPath finds a program on searchPath, or returns "". Most are found on PATH as
// it is, which saves following the links of the folders that do not have them.
func lookPath(w workspace.Workspace, name string) string {
	if path := lookIn(w, absolutePathDirs(), name); path != "" {
		return path
	}
	return lookIn(w, searchPath(w), name)
}

func lookIn(w workspace.Workspace, dirs []string, name string) string {
	for _, dir := range dirs {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && !w.Touches(dir) {
			return path
		}
	}
	return ""
}
