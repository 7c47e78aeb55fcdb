// Package policy holds the commands that store, read and try out Cedar policies.
package policy

import (
	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/front/cli/complete"
	"github.com/zqk-governance/kgov/internal/front/cli/input"
	"github.com/zqk-governance/kgov/internal/front/cli/output"
	"github.com/zqk-governance/kgov/internal/front/cli/propose"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/front/govfile"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/rules/policy"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// Command builds "kgov policy".
func Command(s *session.Session) *cobra.Command {
	named := []complete.Completer{complete.Policies}
	return spec.Group("policy", "Store, read and try out Cedar policies",
		spec.WithReason(s, spec.New(s, spec.Spec{
			Use: "put POL-ID FILE", Short: "Store a policy, or replace it", Example: "kgov policy put POL-deploy deploy.cedar",
			Long:     `A permit may carry @approvals("2") and @from("ROLE"). The text is checked against the schema first.`,
			Complete: []complete.Completer{complete.Policies, nil},
			Run:      s.WithClient(func(k *kernel.Client, args []string) error { return putPolicy(s, k, args) }),
		})),
		spec.New(s, spec.Spec{
			Use: "list", Short: "List the policies", Example: "kgov policy list",
			Run: s.WithClient(func(k *kernel.Client, _ []string) error { return listPolicies(s, k) }),
		}),
		spec.New(s, spec.Spec{
			Use: "show POL-ID", Short: "Print a policy's text", Example: "kgov policy show POL-deploy", Complete: named,
			Run: s.WithClient(func(k *kernel.Client, args []string) error { return showPolicy(s, k, statement.PolicyID(args[0])) }),
		}),
		spec.WithReason(s, spec.New(s, spec.Spec{
			Use: "remove POL-ID", Short: "Remove a policy", Example: "kgov policy remove POL-deploy", Complete: named,
			Run: s.WithClient(func(k *kernel.Client, args []string) error {
				return propose.Changes(s, k, statement.Change{Op: statement.RemovePolicy, Policy: statement.PolicyID(args[0])})
			}),
		})),
		spec.New(s, spec.Spec{Use: "schema", Short: "Print the Cedar schema that policies are checked against", Example: "kgov policy schema", Run: func([]string) error {
			return s.Emit(map[string]string{"schema": policy.Schema()}, func() { s.Out.Raw(policy.Schema()) })
		}}),
		historyCommand(s), alwaysCommand(s), starterCommand(s), testCommand(s), replayCommand(s))
}

func readPolicy(id statement.PolicyID, name string) (*govfile.File, error) {
	if err := id.Check(); err != nil {
		return nil, err
	}
	// Room for UTF-16 and CRLF; the text itself is held to the limit later.
	cedar, err := input.ReadText(name, 4*statement.MaxPolicyBytes)
	return govfile.Policy(input.ShownName(name), id, cedar), err
}

func putPolicy(s *session.Session, k *kernel.Client, args []string) error {
	file, err := readPolicy(statement.PolicyID(args[0]), args[1])
	if err != nil {
		return err
	}
	put := file.Founding()
	return put.Locate(propose.Changes(s, k, put.Changes()...))
}

func listPolicies(s *session.Session, k *kernel.Client) error {
	return output.Listing[graph.Policy]{Key: "policies", Headings: []string{"POLICY", "TEXT"}, Row: func(p graph.Policy) []string {
		return []string{string(p.ID), present.PolicyGist(p, 100)}
	}}.Print(s.Output, k.Policies(s.Ctx, ""))
}

func showPolicy(s *session.Session, k *kernel.Client, id statement.PolicyID) error {
	stored, err := k.Policy(s.Ctx, id)
	if err != nil {
		return err
	}
	return s.Emit(stored, func() {
		for _, line := range text.Lines(stored.Cedar) {
			s.Out.Say(present.Plain, line)
		}
	})
}
