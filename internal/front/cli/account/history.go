package account

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/front/cli/complete"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

func historyCommand(s *session.Session) *cobra.Command {
	return spec.New(s, spec.Spec{
		Use: "history ACC-ID", Short: "List the changes to an account and its keys, and who made them",
		Example: "kgov account history ACC-ana", Complete: []complete.Completer{complete.Accounts},
		Run: s.WithClient(func(k *kernel.Client, args []string) error {
			if err := statement.AccountID(args[0]).Check(); err != nil {
				return err
			}
			return printHistory(s, k, graph.NodeID(args[0]))
		}),
	})
}

func keyHistoryCommand(s *session.Session) *cobra.Command {
	return spec.New(s, spec.Spec{
		Use: "history FINGERPRINT", Short: "Say who enrolled a key, and who revoked it",
		Example: "kgov key history SHA256:uNiVztksCsDhcc0u9e8BujQXVUpKZIDTMczCvj3tD2s", Complete: []complete.Completer{complete.Keys},
		Run: s.WithClient(func(k *kernel.Client, args []string) error {
			return printHistory(s, k, graph.NodeID(fingerprintOf(args[0])))
		}),
	})
}

// fingerprintOf takes one with or without its prefix.
func fingerprintOf(typed string) statement.Fingerprint {
	return statement.Fingerprint("SHA256:" + strings.TrimPrefix(typed, "SHA256:"))
}

func printHistory(s *session.Session, k *kernel.Client, node graph.NodeID) error {
	revisions, err := k.AllRevisions(s.Ctx, node)
	if err != nil {
		return err
	}
	return s.Emit(map[string][]kernel.Revision{"revisions": revisions}, func() {
		s.Out.Fields(present.Fields{{Label: "Changes", Lines: present.Revisions(revisions)}})
	})
}
