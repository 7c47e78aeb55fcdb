package audit

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/front/cli/input"
	"github.com/zqk-governance/kgov/internal/front/cli/output"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/front/report"
	"github.com/zqk-governance/kgov/internal/witness"
	"github.com/zqk-governance/kgov/pkg/kernel"
)

const verifiesFirst = `It verifies the whole log first, and prints nothing if that fails. FILE is an
export or a backup, and needs no store. --format also takes csv and html.`

func reportCommand(s *session.Session, transport witness.Transport) *cobra.Command {
	brought := anchors{transport: transport}
	var times input.Times
	var ledger kernel.Ledger
	command := spec.New(s, spec.Spec{
		Use: "report [FILE]", Short: "List each approved run and change: who asked, why, who approved, and the outcome",
		Long: verifiesFirst, Formats: []string{"csv", "html"},
		Example: "kgov audit report --since 7d\nkgov audit report log.jsonl --since 2026-01-01 --until 2026-03-31 -f csv > q1.csv",
		Run: brought.then(s, func(args []string) (err error) {
			ledger.Period.Since, ledger.Period.Until, err = times.Read(time.Now().UTC())
			if err != nil {
				return err
			}
			brought.zone = times.Zone
			defer func() { _ = ledger.Close() }()
			source, err := verify(s, args, brought, &ledger)
			if err != nil {
				return err
			}
			return printDocument(s.Output, report.Actions(source, &ledger))
		}),
	})
	command.Flags().BoolVar(&ledger.All, "all", false, "also list what was allowed with no approval")
	times.AddFlags(command)
	brought.addFlags(command)
	return command
}

func accessCommand(s *session.Session, transport witness.Transport) *cobra.Command {
	brought := anchors{transport: transport}
	var at string
	command := spec.New(s, spec.Spec{
		Use: "access [FILE]", Short: "List who held which roles and keys at one moment",
		Long: verifiesFirst, Formats: []string{"csv", "html"},
		Example: "kgov audit access\nkgov audit access log.jsonl --at 2026-03-31 -f html > access.html",
		Run: brought.then(s, func(args []string) (err error) {
			var roster kernel.Roster
			c, err := input.Calendar(time.Now().UTC(), brought.zone)
			if err != nil {
				return err
			}
			_, roster.At, err = c.Span(at)
			if err != nil {
				return err
			}
			if len(args) == 0 { // a store is up to date, and a file only as of its last record
				roster.NotBefore = time.Now().UTC()
			}
			source, err := verify(s, args, brought, &roster)
			if err != nil {
				return err
			}
			access, err := roster.Access()
			if err != nil {
				return err
			}
			return printDocument(s.Output, report.Access(source, access))
		}),
	})
	command.Flags().StringVar(&at, "at", "", "at this `TIME` or age, or at the end of this date (default: now, or a file's last record)")
	input.ZoneFlag(command, &brought.zone)
	brought.addFlags(command)
	return command
}

func printDocument[T any](o *output.Output, document report.Document[T]) error {
	switch o.Format {
	case "csv":
		o.Err.Fields(document.About) // a file with no rows has no place for it
		return document.WriteCSV(o.Out)
	case "html":
		return document.WriteHTML(o.Out)
	case "table":
		o.Out.Fields(document.About)
		o.Out.Raw("\n")
	}
	listing := output.Listing[T]{Key: document.Key, Facts: document.Facts, Prose: "REASON", Row: func(item T) (cells []string) {
		for _, column := range document.Brief {
			cells = append(cells, cmp.Or(column.Cell(item), "-"))
		}
		return cells
	}}
	for _, column := range document.Brief {
		listing.Headings = append(listing.Headings, column.Heading)
	}
	return listing.Print(o, document.Items)
}
