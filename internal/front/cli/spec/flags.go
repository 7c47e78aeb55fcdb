package spec

import (
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
)

// AsFlag gives a command that only decides the flag that says for whom.
func AsFlag(s *session.Session, command *cobra.Command) {
	command.Flags().StringVar(&s.As, "as", "", "decide for this `ACC-ID`")
}

// WithPrepare gives a command the flags for signing somewhere else.
func WithPrepare(s *session.Session, command *cobra.Command) *cobra.Command {
	command.Flags().BoolVar(&s.Prepare, "prepare", false, "print the statement for \"kgov sign\" and write nothing")
	command.Flags().StringVar(&s.As, "as", "", "with --prepare, the `ACC-ID` that will sign")
	command.PreRunE = func(*cobra.Command, []string) error {
		dryRun := command.Flags().Changed("dry-run")
		if s.Prepare && dryRun {
			return exit.Usagef("--prepare and --dry-run do not go together")
		}
		if !dryRun && s.Prepare != (s.As != "") {
			return exit.Usagef("--prepare and --as go together")
		}
		return nil
	}
	return command
}

// WithReason is WithPrepare for a command whose statement can carry a reason.
func WithReason(s *session.Session, command *cobra.Command) *cobra.Command {
	command.Flags().StringVar(&s.Reason, "reason", "", "tell the approvers why, in `TEXT`")
	NotSecretFlag(s, command)
	return WithPrepare(s, command)
}

// NotSecretFlag gives a command the way past the refusal of credentials.
func NotSecretFlag(s *session.Session, command *cobra.Command) {
	command.Flags().BoolVar(&s.NotSecret, "not-secret", false, "log it though it looks like a credential")
}

// SafeguardFlag gives a command a flag that may be left out, but not empty: a script's
// unset variable must not switch a safeguard off.
func SafeguardFlag(command *cobra.Command, value *string, name, usage string) {
	command.Flags().Var((*nonEmpty)(value), name, usage)
}

type nonEmpty string

func (n *nonEmpty) String() string { return string(*n) }
func (n *nonEmpty) Type() string   { return "string" }

func (n *nonEmpty) Set(value string) error {
	if value == "" {
		return errors.New("it is empty; give a value, or leave the flag out")
	}
	*n = nonEmpty(value)
	return nil
}

// OnlyOnce refuses a second value for each of some filters, which would otherwise take the first one's place unseen.
func OnlyOnce(command *cobra.Command, names ...string) {
	for _, name := range names {
		flag := command.Flags().Lookup(name)
		flag.Value = &once{Value: flag.Value}
	}
}

type once struct {
	pflag.Value
	given bool
}

func (o *once) Set(value string) error {
	if o.given && value != o.String() { // completion reads the flags twice
		return errors.New("it takes one value, and is given twice")
	}
	o.given = true
	return o.Value.Set(value)
}
