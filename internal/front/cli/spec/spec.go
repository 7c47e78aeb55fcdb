// Package spec builds a cobra command from its description, so that all commands
// check their arguments and take their common flags alike.
package spec

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/front/cli/complete"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
)

// A Spec describes a command. Its Use line gives the least and the most
// arguments: NAME is needed, [NAME] is not, and ... repeats.
type Spec struct {
	Use, Short, Long, Example string
	// Formats are those that the command has beside table, json and yaml.
	Formats []string
	// Complete has a completer for each argument; nil means file names.
	Complete []complete.Completer
	Run      session.Action
}

// New builds a command. Its body runs once the global flags have been applied.
func New(s *session.Session, c Spec) *cobra.Command {
	command := &cobra.Command{
		Use: c.Use, Short: c.Short, Long: strings.TrimSpace(c.Short + ".\n\n" + c.Long),
		Args: checkArguments, ValidArgsFunction: complete.Arguments(s, c.Complete, strings.HasSuffix(c.Use, " ID...")), DisableFlagsInUseLine: true,
		RunE: func(_ *cobra.Command, args []string) error {
			if formats := append([]string{"table", "json", "yaml"}, c.Formats...); !slices.Contains(formats, s.Format) {
				return exit.Usagef("--format must be one of %s, not %q", strings.Join(formats, ", "), s.Format)
			}
			s.Started = true
			if err := s.Enter(); err != nil {
				return err
			}
			return c.Run(args)
		},
	}
	if c.Example != "" {
		command.Example = "  " + strings.ReplaceAll(c.Example, "\n", "\n  ")
	}
	return command
}

func checkArguments(command *cobra.Command, args []string) error {
	words := slices.DeleteFunc(strings.Fields(command.Use)[1:], func(word string) bool { return strings.Trim(word, "[]") == "--" })
	needed := slices.DeleteFunc(slices.Clone(words), func(word string) bool { return word[0] == '[' || strings.HasSuffix(word, "]") })
	switch {
	case len(args) < len(needed):
		return exit.Usagef("%s is missing", strings.TrimSuffix(needed[len(args)], "..."))
	case len(args) > len(words) && !strings.Contains(command.Use, "..."):
		if extra := args[len(words)]; strings.Contains(extra, "://") && strings.Contains(extra, "@") {
			return exit.Usagef("unexpected argument: a URL, which may hold a password")
		}
		return exit.Usagef("unexpected argument %q", args[len(words)])
	}
	return nil
}

// Group is a command that only holds others.
func Group(use, short string, commands ...*cobra.Command) *cobra.Command {
	parent := &cobra.Command{
		Use: use, Short: short, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2, DisableFlagsInUseLine: true,
		RunE: func(parent *cobra.Command, args []string) error {
			if len(args) == 0 {
				return parent.Help()
			}
			if similar := parent.SuggestionsFor(args[0]); len(similar) > 0 {
				return exit.Usagef("unknown command %q; did you mean %q?", args[0], similar[0])
			}
			return exit.Usagef("unknown command %q", args[0])
		},
	}
	parent.AddCommand(commands...)
	return parent
}
