// Package program is what kgov and kgovd do around any command: the global flags,
// closing the store, and turning an error into words and an exit code.
package program

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/release"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// Root returns a program's top command, with the flags that every command takes.
func Root(s *session.Session, name, short string) *cobra.Command {
	root := spec.Group(name, short)
	root.SilenceErrors = true
	root.SilenceUsage = true
	root.Version = release.Name()
	flags := root.PersistentFlags()
	flags.StringVarP(&s.Dir, "directory", "C", "", "work as if started in `DIR`")
	flags.StringVar(&s.DB, "db", "", "use the store in `FILE`, or on the server at this URL (or set KGOV_DB)")
	flags.StringVar(&s.Key, "key", "", "sign with the key in `FILE`; a .pub file means through ssh-agent (or set KGOV_KEY)")
	flags.StringVarP(&s.Format, "format", "f", "table", "print results as table, json or yaml")
	flags.BoolVarP(&s.Yes, "yes", "y", false, "do not ask for confirmation")
	return root
}

// Run runs the command line, ends the session, and returns the exit code.
func Run(s *session.Session, root *cobra.Command) int {
	command, err := root.ExecuteC()
	s.CloseBeforeExit()
	code := report(s, command, err)
	if err := s.Out.Flush(); err != nil {
		return cmp.Or(code, report(s, command, fault.Wrap(err, "writing the result")))
	}
	return code
}

// report prints an error with its next step, and returns the exit code.
func report(s *session.Session, command *cobra.Command, err error) int {
	var quiet exit.Code
	if err == nil || errors.As(err, &quiet) {
		return int(quiet)
	}
	code, message, hint := exit.Error, withoutPrivateKey(withoutDatabaseAddress(err.Error())), kernel.Hint(err)
	switch {
	case !s.Started || errors.Is(err, exit.ErrUsage):
		code = exit.Usage
		hint = "usage: " + command.UseLine() + "; see `" + command.CommandPath() + " --help`"
	case errors.Is(err, context.Canceled):
		message = "interrupted"
	case errors.Is(err, kernel.ErrCapped):
		code = exit.NeedsApproval
		if s.Structured() {
			_ = s.Emit(kernel.AtCap(err), nil)
		}
	case fault.IsAny(err, kernel.ErrRefused, kernel.ErrInvalid):
		code = exit.Denied
		if s.Structured() {
			_ = s.Emit(kernel.Decision{Verdict: statement.Deny, Reason: message, Next: hint}, nil)
		}
	}
	s.Complain(message, hint)
	return code
}

// withoutDatabaseAddress is for one that was given in place of a file, or of another address, and
// so is quoted with its password. As a path, it may have lost a slash.
func withoutDatabaseAddress(message string) string {
	if !strings.Contains(message, "postgres") {
		return message
	}
	return regexp.MustCompile(`postgres(?:ql)?:/\S*(?:@|password=)(?:\S*[^\s":])?`).ReplaceAllString(message, "postgres://…")
}

// withoutPrivateKey is for one that was given in place of a name. It may be quoted only in part.
func withoutPrivateKey(message string) string {
	if !strings.Contains(message, "PRIVATE KEY") {
		return message
	}
	key := regexp.MustCompile(`(?s)-*BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*PRIVATE KEY-----|$)`)
	return key.ReplaceAllString(message, "[a private key, given where a name belongs]")
}
