package sandbox

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/gitconfig"
)

// Git passes over a filter or a merge driver that it cannot find, and so would commit in the clear what one
// encrypts. This file makes it fail instead. It gives away their names, and not their commands, which may hold secrets.

const hiddenDriver = "echo 'kgov: this driver is hidden from the sandbox; run git with kgov exec --run unconfined' >&2; false"

// stockDrivers are the commands that are known to hold no secret.
var stockDrivers = []string{
	"true", "cat", "git-lfs clean -- %f", "git-lfs smudge -- %f", "git-lfs smudge --skip -- %f", "git-lfs filter-process", "git-lfs filter-process --skip",
}

func isDriver(s gitconfig.Setting) bool {
	return s.Section == "filter" && slices.Contains([]string{"clean", "smudge", "process"}, s.Name) || s.Section == "merge" && s.Subsection != "" && s.Name == "driver"
}

func beside(s gitconfig.Setting, name, value string) gitconfig.Setting {
	s.Name, s.Value = name, value
	return s
}

// hiddenDrivers returns a stand-in for each driver, which holds unless git can see the real one.
func hiddenDrivers(settings []gitconfig.Setting) []gitconfig.Setting {
	var stock, hidden []gitconfig.Setting
	for _, s := range settings {
		switch {
		case !isDriver(s) || s.Value == "" || withoutLogin(s.Subsection) != s.Subsection:
		case slices.Contains(stockDrivers, s.Value):
			stock = append(stock, s)
		default:
			hidden = append(hidden, beside(s, s.Name, hiddenDriver))
		}
	}
	return append(stock, hidden...) // the last counts
}

// requiredFilters makes a filter's failure git's own, unless the filter does nothing outside either.
func requiredFilters(settings []gitconfig.Setting) (required []gitconfig.Setting) {
	for _, s := range settings {
		if s.Section != "filter" || s.Name != "clean" && s.Name != "process" || withoutLogin(s.Subsection) != s.Subsection {
			continue
		}
		if turnedOff := slices.Contains(settings, beside(s, s.Name, "")); !turnedOff && !surelyNotInstalled(s.Value) {
			required = append(required, beside(s, "required", "true"), beside(s, "smudge", "cat")) // a required one needs both ways
		}
	}
	return required
}

func surelyNotInstalled(command string) bool {
	program, _, _ := strings.Cut(command, " ")
	if strings.ContainsAny(program, "\t\"'\\$~=(){;|&<>`") || strings.Contains(program, "/") && !filepath.IsAbs(program) || slices.Contains([]string{"cd", "exec", "if", "."}, program) {
		return false
	}
	_, err := exec.LookPath(program)
	return err != nil
}
