// Package cli is the kgov command. It parses, prompts and prints, and has no
// rules of its own.
//
// This package only assembles the commands. Each group of them has a folder, and
// is built on the shared packages: terminal, output, input, exit, session,
// complete, spec, propose and program.
package cli

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/front/cli/account"
	"github.com/zqk-governance/kgov/internal/front/cli/audit"
	"github.com/zqk-governance/kgov/internal/front/cli/database"
	"github.com/zqk-governance/kgov/internal/front/cli/db"
	"github.com/zqk-governance/kgov/internal/front/cli/demo"
	"github.com/zqk-governance/kgov/internal/front/cli/govern"
	"github.com/zqk-governance/kgov/internal/front/cli/graph"
	"github.com/zqk-governance/kgov/internal/front/cli/handover"
	"github.com/zqk-governance/kgov/internal/front/cli/hook"
	"github.com/zqk-governance/kgov/internal/front/cli/mcp"
	"github.com/zqk-governance/kgov/internal/front/cli/offline"
	"github.com/zqk-governance/kgov/internal/front/cli/overview"
	"github.com/zqk-governance/kgov/internal/front/cli/policy"
	"github.com/zqk-governance/kgov/internal/front/cli/program"
	"github.com/zqk-governance/kgov/internal/front/cli/run"
	"github.com/zqk-governance/kgov/internal/front/cli/runner"
	"github.com/zqk-governance/kgov/internal/front/cli/sandbox"
	"github.com/zqk-governance/kgov/internal/front/cli/serve"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/setup"
	"github.com/zqk-governance/kgov/internal/front/cli/ticket"
	"github.com/zqk-governance/kgov/internal/front/cli/tray"
	"github.com/zqk-governance/kgov/internal/front/cli/ui"
	"github.com/zqk-governance/kgov/internal/front/cli/version"
	"github.com/zqk-governance/kgov/internal/front/cli/vqx"
	"github.com/zqk-governance/kgov/internal/front/cli/zqk"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// Main runs the command on the process's own arguments and streams, and returns
// its exit code.
func Main() int {
	first := strings.Join(os.Args[1:min(2, len(os.Args))], "")
	warmUp(os.Args[1:])
	s := session.New()
	session.ReachServersBy(handover.Relay)
	if code, ran := hook.RunAsInstalled(s, os.Args[1:]); ran {
		return code
	}
	root := rootCommand(s, first)
	if strings.HasPrefix(first, cobra.ShellCompRequestCmd) {
		completeFlags(s, root)
	}
	return program.Run(s, root)
}

// rootCommand returns the command line, given its first argument if it has one.
func rootCommand(s *session.Session, first string) *cobra.Command {
	root := program.Root(s, "kgov", "A workspace's governance store")
	root.Long = `kgov answers one question and keeps the proof: may this account do exactly this, now?

Agents and scripts ask, policy decides, people sign approvals, and what was
approved runs once. Start with "kgov demo", then "kgov init".

Exit codes: 0 done or allowed, 1 error, 2 usage, 75 not yet (a ticket is open, or a cap is reached), 77 denied.`

	// Building every command takes longer than a check does.
	commands := topCommands()
	named := slices.ContainsFunc(commands, func(c topCommand) bool { return c.name == first })
	root.CompletionOptions.DisableDefaultCmd = named // cobra would build its own every time
	for _, top := range commands {
		if named && top.name != first {
			continue
		}
		if !root.ContainsGroup(top.section) {
			root.AddGroup(&cobra.Group{ID: top.section, Title: top.section + ":"})
		}
		command := top.build(s)
		command.GroupID = top.section
		root.AddCommand(command)
	}
	return root
}

type topCommand struct {
	section, name string
	build         func(*session.Session) *cobra.Command
}

func topCommands() []topCommand {
	const (
		starting  = "Getting started"
		running   = "Asking and running"
		approving = "Approving"
		governing = "Governing"
		agents    = "Agents and ZQK"
		upkeep    = "Auditing and upkeep"
	)
	return []topCommand{
		{starting, "demo", demo.Command},
		{starting, "init", setup.InitCommand},
		{starting, "status", setup.StatusCommand},
		{starting, "link", setup.LinkCommand},
		{starting, "unlink", setup.UnlinkCommand},
		{running, "tray", tray.Command},
		{running, "exec", run.ExecCommand},
		{running, "check", run.CheckCommand},
		{running, "request", run.RequestCommand},
		{running, "finish", run.FinishCommand},
		{running, "runner", runner.Command},
		{approving, "ticket", ticket.Command},
		{approving, "watch", audit.WatchCommand},
		{approving, "ui", uiCommand},
		{approving, "sign", offline.SignCommand},
		{approving, "submit", offline.SubmitCommand},
		{governing, "account", account.Command},
		{governing, "key", account.KeyCommand},
		{governing, "policy", policy.Command},
		{governing, "config", govern.ConfigCommand},
		{governing, "apply", govern.ApplyCommand},
		{governing, "dump", govern.DumpCommand},
		{agents, "hook", hook.Command},
		{agents, "agent", account.AgentCommand},
		{agents, "sandbox", sandbox.Command},
		{agents, "mcp", mcpCommand},
		{agents, "ingest", vqx.IngestCommand},
		{agents, "intent", vqx.IntentCommand},
		{agents, "vqx", vqx.Command},
		{agents, "zqk", zqk.Command},
		{upkeep, "serve", serveCommand},
		{upkeep, "search", audit.SearchCommand},
		{upkeep, "overview", overview.Command},
		{upkeep, "audit", auditCommand},
		{upkeep, "graph", graph.Command},
		{upkeep, "db", dbCommand},
		{upkeep, "version", version.Command},
	}
}

func uiCommand(s *session.Session) *cobra.Command {
	return ui.Command(s, func(ui.Flags) error {
		if err := s.OnlyOutside("a person's browser"); err != nil {
			return err
		}
		return handover.Give(s)
	})
}

func auditCommand(s *session.Session) *cobra.Command { return audit.Command(s, nil) }

func serveCommand(s *session.Session) *cobra.Command {
	return serve.Command(s, func(flags serve.Flags) error { return database.HandOver(s, flags.Log.Address()) })
}

func dbCommand(s *session.Session) *cobra.Command { return db.Command(s, database.InKgovd(s)) }

func mcpCommand(s *session.Session) *cobra.Command {
	return mcp.Command(s, func(statement.AccountID) error { return handover.Give(s) })
}
