package launch

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// ErrNoInterpreter means that a script's first line names a path where no program is.
var ErrNoInterpreter = errors.New("no interpreter")

// headBytes is as much of a program as any system reads for its first line.
const headBytes = 512

// CheckStartable reports why a command's program could not start, if it could not.
// Path returns the folders of the PATH that it would be given, which only some scripts need.
func CheckStartable(command *statement.Command, path func() []string) error {
	if !filepath.IsAbs(command.Path) {
		return fault.New(exec.ErrNotFound, insteadOf(command), "the program %q is not on PATH", command.Path)
	}
	if err := checkProgramName(runtime.GOOS, command.Path); err != nil {
		return err
	}
	if _, err := exec.LookPath(command.Path); err != nil || runtime.GOOS == "windows" {
		return fault.WithHint(err, "check that the program exists and is executable")
	}
	head, readable := headOf(command.Path)
	line, isScript := bytes.CutPrefix(head, []byte("#!"))
	if !readable || !isScript && bytes.IndexByte(head, 0) >= 0 {
		return nil // only the system knows which binary formats it can start
	}
	line, _, _ = bytes.Cut(line, []byte("\n"))
	words := strings.FieldsFunc(string(line), func(r rune) bool { return r == ' ' || r == '\t' })
	if !isScript || len(words) == 0 {
		return fault.New(exec.ErrNotFound, "begin it with a line such as #!/bin/sh, with no byte order mark; or name its interpreter as the program",
			"the script %q does not start with a #! line that names its interpreter", command.Program)
	}
	return checkInterpreter(command, words, path)
}

// insteadOf gives the next step for a program that is not found. Some words can be no program.
func insteadOf(command *statement.Command) string {
	name, _, isAssignment := strings.Cut(command.Path, "=")
	switch {
	case isAssignment && statement.CheckVariable(name) == nil:
		return "no shell reads the command: set a variable with --env, or under env"
	case strings.ContainsAny(command.Path, " |;&"), slices.Contains([]string{"cd", "export", "source", "."}, command.Path):
		return "no shell reads the command: give its words one by one, or start it with sh -c"
	case command.Path == "private":
		return "for private input, write --stdin=private"
	case command.Entry.Program == "":
		return "install it, or give the entry a program: without one, its argv is for " + statement.DefaultProgram
	}
	return "install it; kgov leaves out the parts of PATH that are relative or inside the workspace (name its programs like ./tool), and for a sandbox those that any sandbox has been able to write"
}

func headOf(program string) (head []byte, readable bool) {
	if info, err := os.Stat(program); err != nil || !info.Mode().IsRegular() {
		return nil, false
	}
	file, err := os.Open(program)
	if err != nil {
		return nil, false
	}
	defer func() { _ = file.Close() }()
	head, err = io.ReadAll(io.LimitReader(file, headBytes))
	return head, err == nil
}

// checkInterpreter looks for the program that the words of a #! line name.
func checkInterpreter(command *statement.Command, words []string, path func() []string) error {
	interpreter := words[0]
	if !filepath.IsAbs(interpreter) {
		interpreter = workingDir(command) + "/" + interpreter
	}
	if !isProgram(interpreter) {
		return fault.As(ErrNoInterpreter, "", missingInterpreter(command, words[0], "is not a program here"))
	}
	if filepath.Base(interpreter) != "env" {
		return nil
	}
	words = words[1:]
	if len(words) > 0 && words[0] == "-S" {
		words = words[1:]
	}
	// Anything but a plain name is for env to make sense of.
	if len(words) == 0 || strings.HasPrefix(words[0], "-") || strings.ContainsAny(words[0], `/=$\"'`) ||
		slices.ContainsFunc(path(), func(dir string) bool { return isProgram(filepath.Join(dir, words[0])) }) {
		return nil
	}
	return missingInterpreter(command, words[0], "is not on its PATH")
}

func isProgram(path string) bool {
	_, err := exec.LookPath(path)
	return err == nil
}

func missingInterpreter(command *statement.Command, name, why string) error {
	next := "install it, or correct the script's first line"
	if strings.HasSuffix(name, "\r") {
		next = "the script has Windows line endings: save it with LF"
	}
	return fault.New(exec.ErrNotFound, next, "the script %q needs the interpreter %q, which %s", command.Program, name, why)
}
