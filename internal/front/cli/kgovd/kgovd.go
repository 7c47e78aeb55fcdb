// Package kgovd is the kgovd command: the bodies of the commands that serve,
// whose libraries would slow every start of kgov.
package kgovd

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/cli/audit"
	"github.com/zqk-governance/kgov/internal/front/cli/db"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/handover"
	"github.com/zqk-governance/kgov/internal/front/cli/mcp"
	"github.com/zqk-governance/kgov/internal/front/cli/program"
	"github.com/zqk-governance/kgov/internal/front/cli/serve"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/ui"
	"github.com/zqk-governance/kgov/internal/front/cli/version"
	"github.com/zqk-governance/kgov/internal/release"
	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/internal/remote/overhttp"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// Main runs the command on the process's own arguments and streams, and returns
// its exit code.
func Main() int {
	s := session.New()
	session.ReachServersBy(func(w workspace.Workspace) remote.Carrier { return overhttp.New(w.Server) })
	sender, args, handedOver := handover.Take(os.Args[1:])
	if !handedOver {
		return program.Run(s, byHand(s))
	}
	if err := handover.CheckReleases(sender, release.ID()); err != nil {
		s.Complain(err.Error(), fault.Hint(err))
		return exit.Error
	}
	if len(args) == 2 && args[0] == handover.RelayCommand {
		relay(args[1])
		return 0
	}
	root := forKgov(s)
	root.SetArgs(args)
	return program.Run(s, root)
}

// forKgov returns the commands that kgov hands over, under the name that was typed.
func forKgov(s *session.Session) *cobra.Command {
	root := program.Root(s, "kgov", "")
	// kgov has entered the folder of -C already, and a relative one is not there twice.
	root.PersistentPreRun = func(*cobra.Command, []string) { s.Dir = "" }
	root.AddCommand(
		ui.Command(s, func(flags ui.Flags) error { return openInbox(s, flags) }),
		serve.Command(s, func(flags serve.Flags) error { return serveTeam(s, flags) }),
		db.Command(s, openerFor(s)),
		mcp.Command(s, func(person statement.AccountID) error { return serveMCP(s, person) }),
		audit.Command(s, toWitnesses()),
	)
	return root
}

// byHand returns what kgovd does when kgov has not handed it a command.
func byHand(s *session.Session) *cobra.Command {
	root := program.Root(s, "kgovd", "The servers behind kgov")
	root.Long = `kgovd holds kgov's web pages and its servers. You need not run it yourself:
"kgov ui", "kgov mcp" and "kgov serve" start it, and so does any command that uses
a server. Keep it in the same folder as kgov, and of the same release.`
	root.CompletionOptions.DisableDefaultCmd = true
	root.FParseErrWhitelist.UnknownFlags = true // so that "kgovd ui --port 80" gets the answer below
	root.RunE = func(root *cobra.Command, args []string) error {
		if len(args) == 0 {
			return root.Help()
		}
		s.Complain("kgovd holds kgov's servers, and only kgov starts them", "run `kgov ui` or `kgov mcp`")
		return exit.Code(exit.Usage)
	}
	root.AddCommand(version.CommandOf(s, "kgovd"), handover.ReleaseCommand(s))
	return root
}
