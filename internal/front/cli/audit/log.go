package audit

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/input"
	"github.com/zqk-governance/kgov/internal/front/cli/output"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/search"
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

// recordListing is the table of records. After a search, it also says where its words are.
func recordListing(page *output.Paging, words string) output.Listing[listedRecord] {
	listing := output.Listing[listedRecord]{
		Key: "records", Headings: []string{"RECORD", "TIME", "KIND", "ACCOUNT", "WHAT", "OUTCOME"},
		Paging: page, Position: func(r listedRecord) uint64 { return r.Seq }, Row: listedRecord.row,
	}
	if query := search.Parse(words); !query.Empty() {
		listing.Headings = append(listing.Headings, "ALSO HAS")
		listing.Row = func(r listedRecord) []string {
			row := r.row()
			return append(row, strings.Join(present.FoundIn(r.LogEntry, query, row...), ", "))
		}
	}
	return listing
}

func logCommand(s *session.Session) *cobra.Command {
	var page output.Paging
	var pinned Checkpoints
	var times input.Times
	var filter kernel.LogFilter
	command := spec.New(s, spec.Spec{
		Use: "log [FILE]", Short: "List log records, newest first",
		Long: "Given an export or a backup, it verifies that first and needs no store.\nTimes are shown in UTC.",
		Example: "kgov audit log --account ACC-bot --since 24h\nkgov audit log --decision deny --search 'kubectl staging'\n" +
			"kgov audit log --entry deploy --failed\nkgov audit log log.jsonl --kind request",
		Run: withLog(s, 0, &pinned, func(k *kernel.Client, _ []string) (err error) {
			filter.Before = page.Before
			filter.Since, filter.Until, err = times.Read(k.Now())
			if err != nil {
				return err
			}
			if err := checkFilter(s, k, filter); err != nil {
				return err
			}
			if filter.Ticket != "" {
				found, err := k.Standing(s.Ctx, filter.Ticket)
				if err != nil {
					return err
				}
				filter.Ticket = found.ID
			}
			listing := recordListing(&page, filter.Search)
			if filter.Entry != "" { // no error, since one can be in the tray and not yet in the log
				listing.IfNone = "check the entry's name with `kgov tray list`"
			}
			return listing.Print(s.Output, listRecords(s, k, filter))
		}),
	})
	flags := command.Flags()
	flags.StringVar((*string)(&filter.Account), "account", "", "only the records of this `ACC-ID`")
	flags.StringVar((*string)(&filter.Ticket), "ticket", "", "only the records about this ticket `ID`")
	flags.StringVar((*string)(&filter.Kind), "kind", "", "only records of this `KIND`: "+text.Join(statement.Kinds()))
	flags.StringVar((*string)(&filter.Decision), "decision", "", "only requests that got this `DECISION`: "+text.Join(statement.Verdicts()))
	flags.BoolVar(&filter.Failed, "failed", false, "only runs that were allowed, and failed")
	flags.StringVar((*string)(&filter.Policy), "policy", "", "only what this `POL-ID` decided")
	flags.StringVar(&filter.Entry, "entry", "", "only the records about the tray entry of this `NAME`")
	flags.StringVar(&filter.Search, "search", "", "only records that have all of these `WORDS`, in any letter case")
	spec.OnlyOnce(command, "account", "ticket", "kind", "decision", "policy", "entry", "search")
	times.AddFlags(command)
	output.PagingFlags(command, &page)
	pinned.AddFlag(command)
	return command
}

// checkFilter keeps a misspelt name from reading as a log in which nothing happened.
func checkFilter(s *session.Session, k *kernel.Client, filter kernel.LogFilter) error {
	if filter.Kind != "" && !slices.Contains(statement.Kinds(), filter.Kind) {
		return exit.Usagef("--kind must be one of %s, not %q", text.Join(statement.Kinds()), filter.Kind)
	}
	if filter.Decision != "" && !slices.Contains(statement.Verdicts(), filter.Decision) {
		return exit.Usagef("--decision must be one of %s, not %q", text.Join(statement.Verdicts()), filter.Decision)
	}
	if filter.Entry != "" {
		if err := statement.CheckEntryName(filter.Entry); err != nil {
			return err
		}
	}
	if filter.Policy != "" {
		found, err := k.Governance(s.Ctx, kernel.Selection{Policies: []statement.PolicyID{filter.Policy}})
		switch {
		case errors.Is(err, kernel.ErrRefused): // an agent is not told which policies there are
		case err != nil:
			return err
		case len(found.Policies) == 0 || found.Policies[0].ID != filter.Policy:
			return fault.New(kernel.ErrNotFound, "`kgov policy list` shows the policies", "there has never been a policy %q", string(filter.Policy))
		}
	}
	return s.CheckAccountFilter(k, filter.Account)
}

func showCommand(s *session.Session) *cobra.Command {
	var pinned Checkpoints
	command := spec.New(s, spec.Spec{
		Use: "show RECORD [FILE]", Short: "Show one record whole, or the whole run that it starts or ends",
		Long:    "A run is told with its reason, its approvers and how it turned out.\nGiven an export or a backup, it verifies that first and needs no store.",
		Example: "kgov audit show 12\nkgov audit show 12 log.jsonl --checkpoint checkpoint.txt",
		Run: withLog(s, 1, &pinned, func(k *kernel.Client, args []string) error {
			position, err := strconv.ParseUint(args[0], 10, 64)
			if err != nil {
				return exit.Usagef("RECORD is a number from `kgov audit log`, not %q", args[0])
			}
			story, err := present.NewStory(s.Ctx, k, position)
			if err != nil {
				return err
			}
			return s.Emit(story, func() { s.Out.Fields(story.Fields()) })
		}),
	})
	pinned.AddFlag(command)
	return command
}
