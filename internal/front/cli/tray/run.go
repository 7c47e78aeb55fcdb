package tray

import (
	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/command/boundary"
	"github.com/zqk-governance/kgov/internal/front/cli/complete"
	"github.com/zqk-governance/kgov/internal/front/cli/run"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/pkg/kernel"
)

func runCommand(s *session.Session) *cobra.Command {
	var flags run.Flags
	command := spec.WithReason(s, spec.New(s, spec.Spec{
		Use: "run NAME [-- ARGS...]", Short: "Run an entry, as policy and approvals allow",
		Long: `If approval is needed, a ticket opens and the exit code is 75. Once it is
approved, the same command runs once. No signature covers extra ARGS.`,
		Example:  "kgov tray run test\nkgov tray run deploy --wait --reason 'release 1.4'",
		Complete: []complete.Completer{complete.Entries},
		Run: flags.WithClient(s, func(k *kernel.Client, args []string) error {
			return run.Start(s, k, flags, boundary.Words{Entry: args[0], Args: args[1:]})
		}),
	}))
	flags.AddTo(command)
	return command
}
