// Package runner holds the commands for the runs that a server has.
package runner

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/output"
	"github.com/zqk-governance/kgov/internal/front/cli/run"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/internal/runner/protocol"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/tray"
)

// Command builds "kgov runner".
func Command(s *session.Session) *cobra.Command {
	return spec.Group("runner", "Follow and cancel what the server runs",
		spec.New(s, spec.Spec{
			Use: "list", Short: "List the runs that the server still has, newest first", Example: "kgov runner list",
			Run: withServer(s, func(k *kernel.Client, _ []string) error { return list(s, k) }),
		}),
		spec.New(s, spec.Spec{
			Use: "attach RUN", Short: "Follow a run from its start, and exit as it does",
			Long:    "Its requester also gets its outputs, and cancels it with Ctrl-C. Any person may read it.",
			Example: "kgov runner attach 42",
			Run: withRun(s, func(k *kernel.Client, record uint64) error {
				as, err := s.WhoAmI(k)
				if err != nil {
					return err
				}
				result, err := tray.Open(k).Attach(s.Ctx, as, record, run.Options(s))
				return run.Report(s.Output, result, err)
			}),
		}),
		spec.New(s, spec.Spec{
			Use: "cancel RUN", Short: "Stop a run that you asked for, or as an admin any", Example: "kgov runner cancel 42",
			Run: withRun(s, func(k *kernel.Client, record uint64) error {
				if _, err := protocol.Cancel.Call(s.Ctx, k, record); err != nil {
					return err
				}
				return s.Emit(map[string]uint64{"run": record}, func() { s.Out.Sayf("the run %d is being stopped, if it has not ended", record) })
			}),
		}))
}

func withServer(s *session.Session, body func(*kernel.Client, []string) error) session.Action {
	return s.WithClient(func(k *kernel.Client, args []string) error {
		if err := s.OnlyOutside("a connection to the server"); err != nil {
			return err
		}
		return body(k, args)
	})
}

func withRun(s *session.Session, body func(*kernel.Client, uint64) error) session.Action {
	return withServer(s, func(k *kernel.Client, args []string) error {
		record, err := strconv.ParseUint(args[0], 10, 64)
		if err != nil {
			return exit.Usagef("RUN is a number that `kgov runner list` shows, not %q", args[0])
		}
		return body(k, record)
	})
}

func list(s *session.Session, k *kernel.Client) error {
	runs, err := protocol.List.Call(s.Ctx, k, remote.None{})
	if err != nil {
		return err
	}
	now := k.Now()
	return output.Listing[protocol.Run]{
		Key: "runs", Headings: []string{"RUN", "STATUS", "ENTRY", "ASKED BY", "AGE", "TICKET"},
		Row: func(r protocol.Run) []string {
			status := "running"
			if r.ExitCode != nil {
				status = "exit " + strconv.Itoa(*r.ExitCode)
			}
			return []string{strconv.FormatUint(r.Run, 10), status, r.Entry, string(r.Requester), present.Span(now.Sub(r.StartedAt)), r.Ticket.Short()}
		},
	}.Print(s.Output, output.Each(runs))
}
