package policy

import (
	"fmt"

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
		Use: "history POL-ID", Short: "Show each version of a policy, with its author",
		Long:    "The newest comes first, as a diff. \"kgov audit log --policy\" lists what it decided.",
		Example: "kgov policy history POL-deploy", Complete: []complete.Completer{complete.Policies},
		Run: s.WithClient(func(k *kernel.Client, args []string) error {
			if err := statement.PolicyID(args[0]).Check(); err != nil {
				return err
			}
			revisions, err := k.AllRevisions(s.Ctx, graph.NodeID(args[0]))
			if err != nil {
				return err
			}
			return s.Emit(map[string][]kernel.Revision{"revisions": revisions}, func() { s.Out.Fields(versions(revisions)) })
		}),
	})
}

func versions(revisions []kernel.Revision) (f present.Fields) {
	for i, revision := range revisions {
		label := fmt.Sprint("Version ", len(revisions)-i)
		if present.CedarAfter(revision) == "" {
			label = "Removed"
		}
		f.Add(label, present.Strong, present.Authorship(revision))
		f.AddProse("Their reason", revision.Reason)
		f = append(f, present.Field{Rows: present.PolicyDiff(revisions, i)})
	}
	return f
}
