// Package database describes --log once, for the commands that take it. kgov hands those
// over to kgovd, which alone links a client of PostgreSQL.
package database

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/front/cli/handover"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/pkg/kernel"
)

// Variable stands in for the flag. Unlike a command line, other users cannot read it.
const Variable = "KGOV_LOG_URL"

// keyVariable stands in for --log-key.
const keyVariable = "KGOV_LOG_KEY_FILE"

// A Flag is --log, with --log-key.
type Flag struct{ given, keyFile string }

// AddTo gives a command the flags.
func (f *Flag) AddTo(command *cobra.Command) {
	command.Flags().Var(f, "log", "the log is in the PostgreSQL database at this `URL` (or set "+Variable+")")
	spec.SafeguardFlag(command, &f.keyFile, "log-key", "the key that its servers share is in this `FILE` (or set "+keyVariable+"; default: the store's, with .log-key added)")
}

// KeyFile returns the path of the servers' key, or "" if that is beside the store.
func (f *Flag) KeyFile() string { return cmp.Or(f.keyFile, os.Getenv(keyVariable)) }

// Address returns the database's URL, or "" if there is none.
func (f *Flag) Address() string { return cmp.Or(f.given, os.Getenv(Variable)) }

// Set refuses what an unset variable leaves, which would make a server serve on its own.
func (f *Flag) Set(value string) error {
	if value == "" {
		return errors.New("it is empty")
	}
	f.given = value
	return nil
}

// String shows no password.
func (*Flag) String() string { return "" }

// Type implements pflag.Value.
func (*Flag) Type() string { return "string" }

// An Upkeep is a command's work on a store's file and the database that it follows.
type Upkeep func(*kernel.Kernel, Log) error

// A Log is the database that an Upkeep works on.
type Log interface {
	kernel.SharedLog
	// BringHome copies what the servers keep beside the log to where a server on its own looks for it.
	BringHome(context.Context) error
}

// An Opener calls use with the database that a flag names. In kgov, it hands the command over instead.
type Opener func(log Flag, use Upkeep) error

// InKgovd is the Opener of kgov.
func InKgovd(s *session.Session) Opener {
	return func(log Flag, _ Upkeep) error { return HandOver(s, log.Address()) }
}

// HandOver gives the command to kgovd.
func HandOver(s *session.Session, address string) error {
	if err := hide(address); err != nil {
		return err
	}
	return handover.Give(s)
}

// hide moves an address from this process's command line to its environment, so that the
// process that takes its place shows no password in its title.
func hide(address string) error {
	if address == "" {
		return nil
	}
	var kept []string
	for i := 0; i < len(os.Args); i++ {
		switch arg := os.Args[i]; {
		case arg == "--log":
			i++
		case !strings.HasPrefix(arg, "--log="):
			kept = append(kept, arg)
		}
	}
	os.Args = kept
	return os.Setenv(Variable, address)
}
