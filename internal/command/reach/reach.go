// Package reach works out what a command can run, without running anything: its
// simple commands, the files that they name, their effects, and how much of the
// workspace can decide what it does. Doubt widens the reach, and never narrows it.
package reach

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"strings"

	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// ErrPrivateScript means that a command would run a private file, which nobody
// could read before approving it. Such an error is also statement.ErrMalformed.
var ErrPrivateScript = errors.New("a private file cannot be run as a script")

// A Command is what is about to be started.
type Command struct {
	Workspace workspace.Workspace
	// Dir is a real, absolute folder.
	Dir string
	// Program is as a policy sees it: a bare name found on a PATH with no part in
	// the workspace, "./x/y" from the root for the workspace's own, or else absolute.
	Program string
	Args    []string
	// Env holds the variables that are set to known values.
	Env map[string]string
	// Opaque names the variables that are passed on with unknown values. Any other
	// is unset, but for PATH, USER, LANG, TERM, TMPDIR, proxies and the like.
	Opaque []string
	// Inherits is set if it starts in a shell that kgov cannot see into. Any other
	// variable may then have any value.
	Inherits bool
	// ForSandbox is set if it may run outside for a caller in a sandbox, whose temporary folders are not these.
	ForSandbox bool
	Private    filetree.Patterns
	// Home is the user's own. It defaults to the HOME in Env.
	Home string
	// Untrusted, if set, returns the real paths of further folders that are written by agents, or for them.
	Untrusted func() []string
	// AgentsProgram, if set, returns the path at which a program is found, if an agent has a say in what is there.
	AgentsProgram func(program string) string
	// Guarded are the places that have the effect governance.
	Guarded []Guard
}

// A Result is what a command can do. Its paths are clean, from the root, with forward
// slashes, and as the command would spell them: links in them are not followed.
type Result struct {
	Reach statement.Reach
	// Why is the first reason for reaching the workspace.
	Why string
	// Effects are those of all the commands, sorted.
	Effects  []statement.Effect
	Commands []Simple
	Parts    Parts
	// Scripts are the workspace's shell scripts that are run or sourced.
	Scripts []string
	// Rewritten are those of them that the command itself makes anew, by a redirection.
	Rewritten []string
	// LoadsFirst are existing files that a program is known to load first, such as a Makefile.
	LoadsFirst []string
	// Reads are the other files and folders that are read. A folder counts whole,
	// and may be ".". They need not exist.
	Reads []string
	// Writes are the paths that are only written.
	Writes []string
	// MeetsWorkspace is set if anything in the workspace is used or looked for: a folder
	// that is entered, say, or a name that a glob would match.
	MeetsWorkspace bool
	// Outside are the paths outside the workspace that are used, as far as they are known. It leaves out the repository that git finds by itself.
	Outside []string
	// Git is zero if no git command runs.
	Git GitUse
	// SecretInput is set if a command takes a password from standard input.
	SecretInput bool
	// AwaitsInput is set if the command is sure to wait for the end of its standard input.
	AwaitsInput bool
	// UsesAgent is set if a command is git, ssh, scp or rsync.
	UsesAgent bool
	// Parsed has the digest of each file whose content this result depends on.
	Parsed map[string]statement.Digest

	removedMatches []string
}

// A Simple is one program or builtin with its arguments. A wrapper and what it
// starts are one each.
type Simple struct {
	// Words are as the program gets them. One that is only known at run time is
	// as it was written, and sets Computed.
	Words    []string
	Computed bool
	// Dir is from the root, or absolute if it is outside, or empty if it is not known.
	Dir     string
	Effects []statement.Effect
}

// Analyse works out what c can do. What it does not understand reaches the workspace,
// so its only errors are those of ctx, and ErrPrivateScript.
func Analyse(ctx context.Context, c Command) (Result, error) {
	a := newAnalysis(ctx, c)
	defer a.disk.close()

	words := []word{literal(c.Program)}
	for _, arg := range c.Args {
		words = append(words, literal(arg))
	}
	a.current = a.record(words, slashed(c.Dir))
	start := a.firstScope(c)
	a.given = maps.Clone(start.variables)
	if filepath.IsAbs(c.Program) {
		words[0] = literal(slashed(c.Program))
	} else if strings.Contains(c.Program, "/") {
		words[0] = literal(a.disk.top + "/" + strings.TrimPrefix(c.Program, "./"))
	}
	a.dispatch(start, words, nil, false)
	a.checkOverlaps()
	a.checkStreams()

	if ctx.Err() != nil {
		return Result{}, ctx.Err()
	}
	if a.err != nil {
		return Result{}, a.err
	}
	result := a.result()
	result.Parts = a.parts(c)
	return result, nil
}
