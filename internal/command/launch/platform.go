package launch

import (
	"os/exec"
	"path"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// This file is what differs between systems, written so that any of them can test it.

// checkProgramName refuses a name under which the system would start another file.
func checkProgramName(system, program string) error {
	if system != "windows" {
		return nil
	}
	switch strings.ToLower(path.Ext(program)) {
	case ".exe", ".com":
		return nil
	case ".bat", ".cmd":
		return fault.New(exec.ErrNotFound, "name cmd.exe as the program, with /c and this file", "%q is a batch file, which would run its arguments through a shell", program)
	}
	return fault.New(exec.ErrNotFound, "name the program that runs it, such as sh or python", "%q is not an .exe or .com file", program)
}

// lineForCmd returns the command line of cmd.exe, which reads it by rules of its own. One word after
// /c is a line for it to read. Several stay words, so that none that was added can start a command.
func lineForCmd(args []string) (string, error) {
	at := 1 + slices.IndexFunc(args, func(word string) bool { return strings.EqualFold(word, "/c") || strings.EqualFold(word, "/k") })
	if at == 0 {
		at = len(args)
	}
	words := slices.Clone(args)
	for i, word := range words {
		switch {
		case i == at && at == len(args)-1:
		case i > 0 && strings.ContainsAny(word, "\"%!\r\n"):
			return "", fault.New(statement.ErrMalformed, "give cmd its whole line as one word, or put the value in a file", "cmd would not take %q as it is", word)
		case i == 0 || word == "" || strings.ContainsAny(word, " \t&|<>^(),;="):
			words[i] = `"` + word + `"`
		}
	}
	if at == len(args) {
		return strings.Join(words, " "), nil
	}
	options, line := words[:at:at], strings.Join(words[at:], " ")
	if at < len(args)-1 { // without it, cmd may take a line for one file's name, as it should a single word
		options = slices.Insert(options, 1, "/s")
	}
	return strings.Join(options, " ") + ` "` + line + `"`, nil
}

// safeguards returns the variables that every command gets on a system, whatever its entry says.
func safeguards(system string) map[string]string {
	if system != "windows" {
		return nil
	}
	// Without this, a program there looks for others in its current folder first.
	return map[string]string{"NoDefaultCurrentDirectoryInExePath": "1"}
}
