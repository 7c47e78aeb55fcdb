package cli

import (
	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/front/cli/complete"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// completeFlags gives a flag the same completion under every command. Only a
// shell's request for completions is worth the walk.
func completeFlags(s *session.Session, command *cobra.Command) {
	for name, completer := range map[string]complete.Completer{
		"as": complete.Accounts, "account": complete.Accounts, "for": complete.Accounts, "role": complete.Roles,
		"ticket": complete.Tickets, "entry": complete.Entries, "id": complete.Policies,
		"status": complete.Words(append(statement.TicketStatuses(), "open")...), "edge": complete.Words(graph.EdgeTypes()...),
		"format": complete.Words("table", "json", "yaml"), "mode": complete.Words("bootstrap", "compact"), "codec": complete.Words("vqx", "json"),
		"kind": complete.Words(statement.Kinds()...), "decision": complete.Words(statement.Verdicts()...), "policy": complete.Policies,
	} {
		if name == "kind" && command.Name() == "add" {
			completer = complete.Words(statement.Human, statement.Agent)
		}
		if command.LocalFlags().Lookup(name) != nil {
			offer := complete.Arguments(s, []complete.Completer{completer}, false)
			_ = command.RegisterFlagCompletionFunc(name, func(c *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
				return offer(c, nil, typed)
			})
		}
	}
	for _, child := range command.Commands() {
		completeFlags(s, child)
	}
}
