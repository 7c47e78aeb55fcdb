package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// A spec describes a command. Its use line gives the least and the most
// arguments: NAME is needed, [NAME] is not, and ... repeats.
type spec struct {
	use, short, long, example string
	// formats are those that the command has beside table, json and yaml.
	formats []string
	// complete has a completer for each argument; nil means file names.
	complete []completer
	run      action
}

func (a *app) command(s spec) *cobra.Command {
	command := &cobra.Command{
		Use: s.use, Short: s.short, Long: strings.TrimSpace(s.short + ".\n\n" + s.long),
		Args: checkArguments, ValidArgsFunction: a.completeArguments(s.complete), DisableFlagsInUseLine: true,
		RunE: func(_ *cobra.Command, args []string) error {
			if formats := append([]string{"table", "json", "yaml"}, s.formats...); !slices.Contains(formats, a.format) {
				return usagef("--format must be one of %s, not %q", strings.Join(formats, ", "), a.format)
			}
			a.started = true
			if err := a.enter(); err != nil {
				return err
			}
			return s.run(args)
		},
	}
	if s.example != "" {
		command.Example = "  " + strings.ReplaceAll(s.example, "\n", "\n  ")
	}
	return command
}

func checkArguments(command *cobra.Command, args []string) error {
	words := slices.DeleteFunc(strings.Fields(command.Use)[1:], func(word string) bool { return strings.Trim(word, "[]") == "--" })
	needed := slices.DeleteFunc(slices.Clone(words), func(word string) bool { return word[0] == '[' || strings.HasSuffix(word, "]") })
	switch {
	case len(args) < len(needed):
		return usagef("%s is missing", strings.TrimSuffix(needed[len(args)], "..."))
	case len(args) > len(words) && !strings.Contains(command.Use, "..."):
		return usagef("unexpected argument %q", args[len(words)])
	}
	return nil
}

// group is a command that only holds others.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	parent := &cobra.Command{
		Use: use, Short: short, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2, DisableFlagsInUseLine: true,
		RunE: func(parent *cobra.Command, args []string) error {
			if len(args) == 0 {
				return parent.Help()
			}
			if similar := parent.SuggestionsFor(args[0]); len(similar) > 0 {
				return usagef("unknown command %q; did you mean %q?", args[0], similar[0])
			}
			return usagef("unknown command %q", args[0])
		},
	}
	parent.AddCommand(commands...)
	return parent
}

func (a *app) rootCommand() *cobra.Command {
	root := group("kgov", "A workspace's governance store")
	root.Long = `kgov answers one question and keeps the proof: may this account do exactly this, now?

Agents and scripts ask, policy decides, people sign approvals, and what was
approved runs once. Start with "kgov demo", then "kgov init".

Exit codes: 0 done or allowed, 1 error, 2 usage, 75 needs approval, 77 denied.`
	root.SilenceErrors, root.SilenceUsage, root.Version = true, true, version()
	flags := root.PersistentFlags()
	flags.StringVarP(&a.dir, "directory", "C", "", "work as if started in `DIR`")
	flags.StringVar(&a.db, "db", "", "use the store in `FILE` (or set KGOV_DB)")
	flags.StringVar(&a.key, "key", "", "sign with the key in `FILE`; a .pub file means through ssh-agent (or set KGOV_KEY)")
	flags.StringVarP(&a.format, "format", "f", "table", "print results as table, json or yaml")
	flags.BoolVarP(&a.yes, "yes", "y", false, "do not ask for confirmation")

	for _, section := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Getting started", []*cobra.Command{a.demoCommand(), a.initCommand(), a.statusCommand(), a.linkCommand()}},
		{"Asking and running", []*cobra.Command{a.trayCommand(), a.execCommand(), a.checkCommand(), a.requestCommand()}},
		{"Approving", []*cobra.Command{a.ticketCommand(), a.uiCommand(), a.signCommand(), a.submitCommand()}},
		{"Governing", []*cobra.Command{
			a.accountCommand(), a.keyCommand(), a.policyCommand(), a.configCommand(), a.applyCommand(), a.dumpCommand(),
		}},
		{"Agents and ZQK", []*cobra.Command{
			a.agentCommand(), a.mcpCommand(), a.ingestCommand(), a.intentCommand(), a.vqxCommand(), a.zqkCommand(),
		}},
		{"Auditing and upkeep", []*cobra.Command{a.auditCommand(), a.graphCommand(), a.dbCommand(), a.versionCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: section.title, Title: section.title + ":"})
		for _, command := range section.commands {
			command.GroupID = section.title
			root.AddCommand(command)
		}
	}
	return root
}
