package hook

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"
	"unicode"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// Most clients run a call whose hook times out, so kgov's own limits, all added up, must
// stay below the time-out that it gives them.
const (
	// DecideWithin is the limit on a call that needs no approval.
	DecideWithin = 20 * time.Second
	// BindWithin is added, with the wait, for one that does.
	BindWithin = 5 * time.Minute
	// DefaultWait and MaxWait are for the wait for a vote.
	DefaultWait = 2 * time.Minute
	MaxWait     = time.Hour

	timeoutSeconds = int64((DecideWithin+BindWithin+MaxWait)/time.Second) + 40
)

// orBlock follows the hook's command. A client would run the call if kgov were missing
// or killed. It is a shell of its own because Codex uses the user's, which may be fish.
const orBlock = ` || /bin/sh -c 'echo "kgov has not allowed this call" >&2; exit 2'`

// A Command is how a client starts the hook.
type Command struct {
	// Program is absolute, since a client's PATH may lead into the workspace.
	Program string
	// StateHome is where kgov's state directory is. A client that is started from a
	// desktop may lack XDG_STATE_HOME, and the hook would then find nothing to govern.
	StateHome string
}

// ThisCommand returns the command of the running kgov, for its user.
func ThisCommand() (Command, error) {
	state, err := workspace.StateDir()
	if err != nil {
		return Command{}, err
	}
	program, err := os.Executable()
	if err != nil {
		return Command{}, err
	}
	// A package manager's link outlives the version that it leads to.
	if onPath, err := exec.LookPath("kgov"); err == nil && filepath.IsAbs(onPath) && workspace.Resolve(onPath) == workspace.Resolve(program) {
		program = onPath
	}
	command := Command{program, filepath.Dir(state)}
	return command, command.check()
}

func (c Command) check() error {
	if runtime.GOOS == "windows" {
		return fault.WithHint(errors.New("the hook needs /bin/sh to block a call when kgov cannot start"), "run kgov and the agent under WSL")
	}
	for _, path := range []string{c.Program, c.StateHome} {
		// Gemini CLI expands $NAME in its settings, and fish reads a backslash in quotes.
		if strings.ContainsAny(path, `$\`) || strings.ContainsFunc(path, unicode.IsControl) {
			return fault.WithHint(fmt.Errorf("a client could misread the path %q", path), "use one with no $, backslash or control character")
		}
	}
	return nil
}

func (c Command) line(client string, blocking bool) string {
	line := text.Argument(c.Program) + marker(client)
	if c.StateHome != "" {
		line += " --state-home " + text.Argument(c.StateHome)
	}
	if blocking {
		line += orBlock
	}
	return line
}

// runsMore reports whether a line that runs the hook has another command, besides what makes it block.
func runsMore(line string) bool {
	line = strings.TrimSuffix(strings.TrimSuffix(line, orBlock), " || exit 2")
	for i, part := range strings.Split(strings.ReplaceAll(line, `'\''`, ""), "'") {
		if isQuoted := i%2 == 1; !isQuoted && strings.ContainsAny(part, ";&|\n") {
			return true
		}
	}
	return false
}

// marker is in every line that runs the hook, and is how kgov knows its own.
func marker(client string) string { return " hook run " + client }
