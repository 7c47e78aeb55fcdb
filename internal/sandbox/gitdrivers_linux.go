package sandbox

import (
	"cmp"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/gitconfig"
)

// Git passes over a filter or a merge driver that it cannot find, and so would commit in the clear what one
// encrypts. This file makes it fail instead. It gives away their names, and not their commands, which may hold secrets.

// hiddenDriver returns a stand-in for a driver that fails.
func hiddenDriver(s gitconfig.Setting) gitconfig.Setting {
	s.Value = "echo 'kgov: this driver is hidden from the sandbox; run git with kgov exec --run unconfined' >&2; "
	if s.Section == "merge" {
		s.Value += "git merge-file %A %O %B; " // or the conflict would have our side alone
	}
	s.Value += "false"
	return s
}

// isStock reports whether a command is known to hold no secret: Git LFS's, or one that does nothing.
func isStock(command string) bool {
	const words = "true cat git lfs git-lfs clean smudge filter-process --skip -- %f"
	return !slices.ContainsFunc(strings.Fields(command), func(word string) bool { return !slices.Contains(strings.Fields(words), word) })
}

func isDriver(s gitconfig.Setting) bool {
	return s.Section == "filter" && slices.Contains([]string{"clean", "smudge", "process"}, s.Name) || s.Section == "merge" && s.Subsection != "" && s.Name == "driver"
}

func beside(s gitconfig.Setting, name, value string) gitconfig.Setting {
	s.Name, s.Value = name, value
	return s
}

// bearsOnDrivers reports whether standIns looks at a setting.
func bearsOnDrivers(s gitconfig.Setting) bool {
	return (isDriver(s) || s.Section == "filter" && s.Name == "required") && withoutLogin(s.Subsection) == s.Subsection
}

// standIns returns what is to hold for some settings' drivers unless git can see the real ones. Earlier are those that git reads before them.
func standIns(settings, earlier []gitconfig.Setting) []gitconfig.Setting {
	settings = strictestLast(settings)
	var commands []gitconfig.Setting
	for _, s := range settings {
		switch {
		case !isDriver(s) || !bearsOnDrivers(s):
		case isStock(s.Value):
			commands = append(commands, s)
		default:
			commands = append(commands, hiddenDriver(s))
		}
	}
	return append(requiredFilters(settings, earlier), commands...)
}

// strictestLast orders one config's settings and those of its includes, whose conditions are not tested. The last one counts.
func strictestLast(settings []gitconfig.Setting) []gitconfig.Setting {
	var off, stock, absent, strict []gitconfig.Setting
	for _, s := range settings {
		switch {
		case s.Value == "" || s.Name == "required" && !isTrue(s.Value):
			off = append(off, s)
		case isStock(s.Value):
			stock = append(stock, s)
		case isDriver(s) && surelyNotInstalled(s.Value):
			absent = append(absent, s)
		default:
			strict = append(strict, s)
		}
	}
	return slices.Concat(off, stock, absent, strict)
}

func isTrue(value string) bool {
	return slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(value))
}

// requiredFilters makes a filter's failure git's own, unless git passes over that filter outside too. Its settings are in the order of strictestLast.
func requiredFilters(settings, earlier []gitconfig.Setting) (required []gitconfig.Setting) {
	values := map[gitconfig.Setting]string{}
	for _, s := range slices.Concat(earlier, settings) {
		values[beside(s, s.Name, "")] = s.Value
	}
	done := map[string]bool{}
	for _, s := range settings {
		if s.Section != "filter" || !bearsOnDrivers(s) || done[s.Subsection] {
			continue
		}
		done[s.Subsection] = true
		last := func(name string) string { return values[beside(s, name, "")] }
		command := cmp.Or(last("process"), last("clean"))
		needed := command != "" && !surelyNotInstalled(command) || isTrue(last("required"))
		required = append(required, beside(s, "required", strconv.FormatBool(needed)))
		if command != "" && last("smudge")+last("process") == "" {
			required = append(required, beside(s, "smudge", "cat")) // a required one needs both ways
		}
	}
	return required
}

func surelyNotInstalled(command string) bool {
	program, _, _ := strings.Cut(command, " ")
	forShell := strings.ContainsAny(command, "\t\n\"'\\$~=(){;|&<>`") || slices.Contains([]string{"exec", "command", "eval", "source", "."}, program)
	if forShell || strings.Contains(program, "/") && !filepath.IsAbs(program) {
		return false
	}
	_, err := exec.LookPath(program)
	return err != nil
}

// driverSettings returns the stand-ins around the system's own config, and the files that it includes for single repositories.
func (c *covers) driverSettings() (settings []gitconfig.Setting, files []message) {
	system := gitconfig.Setting{Section: "include", Name: "path", Value: "/etc/gitconfig"}
	settings = slices.Concat(requiredFilters(strictestLast(c.systemsGit), nil), []gitconfig.Setting{system}, standIns(c.usersGit, c.systemsGit))
	inherited := slices.Concat(c.systemsGit, strictestLast(c.usersGit))
	for _, repository := range slices.Sorted(maps.Keys(c.repositoriesGit)) {
		own := standIns(c.repositoriesGit[repository], inherited)
		if len(own) == 0 || strings.Contains(repository, "\n") {
			continue
		}
		file := gitConfigFile + "-" + strconv.Itoa(len(files))
		files = append(files, writeStep(file, gitconfig.Format(own), 0o444))
		exact := filetree.Literal(repository)
		for _, folder := range []string{exact, exact + "/worktrees/*"} {
			settings = append(settings, gitconfig.Setting{Section: "includeif", Subsection: "gitdir:" + folder, Name: "path", Value: file})
		}
	}
	return settings, files
}
