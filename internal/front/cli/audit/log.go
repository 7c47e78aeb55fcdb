package audit

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/input"
	"github.com/zqk-governance/kgov/internal/front/cli/output"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// withLog is Session.WithKernel for a question that an export or a backup can answer
// as well. That file, if there is one, is the argument at a given place.
func withLog(s *session.Session, place int, pinned *Checkpoints, run func(*kernel.Client, []string) error) session.Action {
	return func(args []string) error {
		if len(args) <= place {
			if len(*pinned) > 0 {
				return exit.Usagef("--checkpoint goes with an export or a backup; for the store, run `kgov audit verify --checkpoint FILE`")
			}
			return s.WithClient(run)(args)
		}
		defer s.CatchInterrupt()()
		var k *kernel.Client
		var report kernel.Report
		err := pinned.Replay(s, "verifying", func(options kernel.AuditOptions) (err error) {
			k, report, err = s.OpenCopy(args[place], options)
			return err
		})
		if err != nil {
			return err
		}
		s.Err.Sayf("verified %s of the store %s; %d unpinned", text.Count(report.Records, "record"), report.Store, report.Unpinned)
		return run(k, args)
	}
}

type listedRecord struct {
	kernel.LogEntry
	Summary string `json:"summary"`
}

func (r listedRecord) row() []string {
	kind := string(r.Kind)
	if r.Statement == nil {
		kind += " (unsigned)"
	}
	return []string{fmt.Sprint(r.Seq), present.Time(r.Time), kind, string(r.Account), text.Clip(r.Summary, 50), present.Outcome(r.LogEntry)}
}

func logCommand(s *session.Session) *cobra.Command {
	var page output.Paging
	var pinned Checkpoints
	var account, ticket, kind, since, until string
	command := spec.New(s, spec.Spec{
		Use: "log [FILE]", Short: "List log records, newest first",
		Long:    "Given an export or a backup, it verifies that first and needs no store.\nTimes are in UTC.",
		Example: "kgov audit log --account ACC-bot --since 24h\nkgov audit log --ticket 5e1c09af\nkgov audit log log.jsonl --kind request",
		Run: withLog(s, 0, &pinned, func(k *kernel.Client, _ []string) (err error) {
			filter := kernel.LogFilter{Account: statement.AccountID(account), Kind: statement.Kind(kind), Before: page.Before}
			if kind != "" && !slices.Contains(statement.Kinds(), filter.Kind) {
				return exit.Usagef("--kind must be one of %s, not %q", text.Join(statement.Kinds()), kind)
			}
			if err := s.CheckAccountFilter(k, filter.Account); err != nil {
				return err
			}
			period, err := input.Calendar{Now: k.Now()}.Period(since, until)
			if err != nil {
				return err
			}
			filter.Since, filter.Until = period.Since, period.Until
			if ticket != "" {
				found, err := k.Ticket(s.Ctx, statement.TicketID(ticket))
				if err != nil {
					return err
				}
				filter.Ticket = found.ID
			}
			return output.Listing[listedRecord]{
				Key: "records", Headings: []string{"RECORD", "TIME", "KIND", "ACCOUNT", "WHAT", "OUTCOME"},
				Paging: &page, Position: func(r listedRecord) uint64 { return r.Seq },
				Row: listedRecord.row,
			}.Print(s.Output, output.MapEach(k.Log(s.Ctx, filter), func(e kernel.LogEntry) listedRecord { return listedRecord{e, present.Summary(e)} }))
		}),
	})
	command.Flags().StringVar(&account, "account", "", "only the records of this `ACC-ID`")
	command.Flags().StringVar(&ticket, "ticket", "", "only the records about this ticket `ID`")
	command.Flags().StringVar(&kind, "kind", "", "only records of this `KIND`: "+text.Join(statement.Kinds()))
	command.Flags().StringVar(&since, "since", "", "only from this `TIME` on: a date, a time, or an age such as 24h")
	command.Flags().StringVar(&until, "until", "", "only up to and including this `TIME`")
	output.PagingFlags(command, &page)
	pinned.AddFlag(command)
	return command
}

func showCommand(s *session.Session) *cobra.Command {
	var pinned Checkpoints
	command := spec.New(s, spec.Spec{
		Use: "show RECORD [FILE]", Short: "Show one record whole, with who approved it",
		Long:    "Given an export or a backup, it verifies that first and needs no store.",
		Example: "kgov audit show 12\nkgov audit show 12 log.jsonl --checkpoint checkpoint.txt",
		Run: withLog(s, 1, &pinned, func(k *kernel.Client, args []string) error {
			position, err := strconv.ParseUint(args[0], 10, 64)
			if err != nil {
				return exit.Usagef("RECORD is a number from `kgov audit log`, not %q", args[0])
			}
			var result struct {
				kernel.LogEntry
				Votes []kernel.Vote `json:"votes,omitempty"`
			}
			result.LogEntry, err = k.Record(s.Ctx, position)
			if err != nil {
				return err
			}
			fields := present.Record(result.LogEntry)
			if result.Ticket != "" {
				ticket, err := k.Ticket(s.Ctx, result.Ticket)
				if err != nil {
					return err
				}
				result.Votes = ticket.Votes
				fields.AddLines("Ticket's votes", present.Votes(ticket.Votes))
				fields.Add("Ticket now", present.Plain, present.Status(ticket.Ticket, k.Now()))
			}
			return s.Emit(result, func() { s.Out.Fields(fields) })
		}),
	})
	pinned.AddFlag(command)
	return command
}
