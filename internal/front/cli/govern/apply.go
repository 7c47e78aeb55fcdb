// Package govern holds the commands for settings and governance files: config,
// apply and dump.
package govern

import (
	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/front/cli/propose"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/front/govfile"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/pkg/kernel"
)

// ApplyCommand builds "kgov apply".
func ApplyCommand(s *session.Session) *cobra.Command {
	var dryRun, prune bool
	command := spec.WithReason(s, spec.New(s, spec.Spec{
		Use: "apply FILE", Short: "Make the store agree with a governance file",
		Long: `One file is one ticket, which applies whole or not at all. What is true already
writes nothing. An account's list of roles is taken as complete.`,
		Example: "kgov apply governance.yaml --dry-run\nkgov apply governance.yaml --prune --reason 'quarterly review'",
		Run: s.WithClient(func(k *kernel.Client, args []string) error {
			set, err := propose.DiffFile(s, args[0], prune)
			if err != nil {
				return err
			}
			for _, note := range set.Notes {
				s.Err.Say(present.Warning, "note: "+note)
			}
			if dryRun {
				return set.Locate(propose.PrintPlan(s, k, set.Changes()))
			}
			return set.Locate(propose.AfterReview(s, k, set.Changes()))
		}),
	}))
	command.Flags().BoolVar(&dryRun, "dry-run", false, "show the plan and write nothing")
	command.Flags().BoolVar(&prune, "prune", false, "also suspend accounts, revoke keys, and remove policies and private patterns that the file leaves out")
	return command
}

// DumpCommand builds "kgov dump".
func DumpCommand(s *session.Session) *cobra.Command {
	return spec.New(s, spec.Spec{
		Use: "dump", Short: "Print the store's governance as a file for apply", Example: "kgov dump > governance.yaml",
		Long: "It holds settings, accounts, keys, policies and revoked entries; not revoked keys,\nnor adopted entries. -f json is for other programs: apply does not read it.",
		Run: s.WithClient(func(k *kernel.Client, _ []string) error {
			snapshot, err := govfile.Take(s.Ctx, k)
			if err != nil {
				return err
			}
			if s.Format == "json" {
				return s.Emit(snapshot, nil)
			}
			return snapshot.Write(s.Out)
		}),
	})
}
