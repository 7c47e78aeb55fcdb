// Package mcp describes "kgov mcp" once for both programs: kgov, which shows its
// help and hands it over, and kgovd, which serves the protocol.
package mcp

import (
	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// Command builds "kgov mcp", whose body is serve.
func Command(s *session.Session, serve func(person statement.AccountID) error) *cobra.Command {
	var person string
	command := spec.New(s, spec.Spec{
		Use: "mcp", Short: "Serve one agent over the Model Context Protocol, on standard input and output",
		Long: `An MCP client starts this outside the agent's sandbox. It acts as the agent whose
key is named, and has no tool that votes, signs entries or changes governance.
"kgov agent add ACC-ID" makes the key and prints the client's configuration.`,
		Example: "kgov mcp -C ~/shop --key ~/bot",
		Run: func([]string) error {
			// Standard output is the protocol's, even for a refusal to start.
			s.Format = "table"
			if id := statement.AccountID(person); id != "" && id.Check() != nil {
				return fault.Wrap(id.Check(), "--for")
			}
			return serve(statement.AccountID(person))
		},
	})
	spec.SafeguardFlag(command, &person, "for", "the `ACC-ID` of the person for whom the agent works, who then cannot approve its commands")
	return command
}
