package report

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
)

type action = kernel.Action

// Actions is the document of a ledger whose audit has passed.
func Actions(source Source, ledger *kernel.Ledger) Document[action] {
	title := "Approved runs and changes"
	if ledger.All {
		title = "All runs and changes"
	}
	return Document[action]{
		Title: title + ": " + text.Line(source.Log.Project), About: slices.Concat(coverage(source.Log, ledger), source.Fields),
		Facts: struct {
			Log    Log           `json:"log"`
			Period kernel.Period `json:"period"`
			Totals kernel.Totals `json:"totals"`
		}{source.Log, ledger.Period, ledger.Totals()},
		Key: "rows", Items: ledger.Actions(), Brief: briefActions(),
		spreadsheet: slices.Concat(actionColumns(), []Column[action]{
			everyRow[action]("period_since", stamp(ledger.Period.Since)), everyRow[action]("period_until", stamp(ledger.Period.Until)),
		}, logColumns[action](source.Log)),
		page: []pageColumn[action]{
			{"When", 9, whenCell}, {"What", 26, whatCell}, {"Asked by, and why", 17, whyCell}, {"Approved by", 25, approversCell},
			{"Duties separated", 13, dutiesCell}, {"Outcome", 10, outcomeCell},
		},
		legend: actionsLegend(),
	}
}

func coverage(log Log, ledger *kernel.Ledger) (f present.Fields) {
	period, totals := ledger.Period, ledger.Totals()
	since, until := "the log's start", "the log's end"
	if !period.Since.IsZero() {
		since = present.Time(period.Since)
	}
	if !period.Until.IsZero() {
		until = present.Time(period.Until)
	}
	var covered lines
	covered.add(present.Strong, "", "from "+since+" to "+until)
	if period.Until.After(log.Ended) || period.Since.After(log.Ended) {
		covered.add(present.Warning, "", pastTheEnd(log))
	}
	f.AddLines("Period", covered)
	f.Add("Listed", present.Plain, text.Count(totals.Runs, "run")+" and "+text.Count(totals.Changes, "change"))
	var exceptions lines
	note := func(n int, what string) {
		if n > 0 {
			exceptions.add(present.Warning, "", fmt.Sprint(n, " ", what))
		}
	}
	note(totals.NotSeparated, "with no second person's approval")
	note(totals.AuthorUnnamed, "asked for by an agent that named no person")
	note(totals.Unfinished, "with no outcome on record")
	f.AddLines("Of those", exceptions)
	if totals.LeftOut > 0 {
		f.Add("Not listed", present.Plain, text.Count(totals.LeftOut, "run")+" that needed no approval; --all lists those too")
	}
	return f
}

func pastTheEnd(log Log) string {
	return "this log's last record is from " + present.Time(log.Ended) + ", and it shows nothing later"
}

func briefActions() []Column[action] {
	return []Column[action]{
		figure("RECORD", func(a action) string { return number(a.Record) }),
		figure("TIME", func(a action) string { return present.Time(a.Time) }),
		words("WHAT", func(a action) string { return text.Clip(a.What, 40) }),
		words("REQUESTER", requester),
		words("REASON", func(a action) string { return text.Gist(a.Reason, 30) }),
		words("APPROVERS", briefApprovers),
		words("COMMIT", func(a action) string { return fmt.Sprintf("%.12s", text.Line(a.Commit)) }),
		words("OUTCOME", func(a action) string { return string(a.Outcome) }),
		words("DUTIES", func(a action) string { return strings.ReplaceAll(string(a.Duties), "_", " ") }),
	}
}

func actionColumns() []Column[action] {
	finish := func(cell func(*kernel.Finished) string) func(action) string {
		return func(a action) string {
			if a.Finish == nil {
				return ""
			}
			return cell(a.Finish)
		}
	}
	return []Column[action]{
		figure("record", func(a action) string { return number(a.Record) }),
		figure("time", func(a action) string { return stamp(a.Time) }),
		words("kind", func(a action) string { return string(a.Kind) }),
		words("what", func(a action) string { return a.What }),
		words("entry", func(a action) string { return a.Entry }),
		words("requester", func(a action) string { return string(a.Requester) }),
		words("for", func(a action) string { return string(a.For) }),
		words("reason", func(a action) string { return text.ProseLine(a.Reason) }),
		words("params", func(a action) string { return text.Words(params(a)) }),
		words("approvers", approvers),
		words("separated", separated),
		words("duties", func(a action) string { return string(a.Duties) }),
		words("commit", func(a action) string { return text.Line(a.Commit) }),
		words("branch", func(a action) string { return text.Line(a.Branch) }),
		words("outcome", func(a action) string { return string(a.Outcome) }),
		figure("exit_code", finish(exitCode)),
		words("error", finish(func(f *kernel.Finished) string { return text.Line(f.Error) })),
		figure("finished", finish(func(f *kernel.Finished) string { return stamp(f.Time) })),
		words("ticket", func(a action) string { return string(a.Ticket) }),
		words("approvals", func(a action) string { return a.Approvals.String() }),
		words("votes", votes),
		words("cause", func(a action) string { return string(a.Cause) }),
		words("policies", func(a action) string { return text.Join(a.Policies) }),
		words("place", func(a action) string { return string(a.Place) }),
		words("tree", func(a action) string { return string(a.Tree) }),
		words("notes", func(a action) string { return strings.Join(approvalNotes(a), "; ") }),
	}
}

func separated(a action) string {
	switch {
	case a.Separated:
		return "yes"
	case a.Duties == kernel.DutiesAuthorUnnamed:
		return "unknown"
	}
	return "no"
}

func requester(a action) string {
	if a.For != "" {
		return string(a.Requester) + " for " + string(a.For)
	}
	return string(a.Requester)
}

func approvers(a action) string {
	names := make([]string, len(a.Approvers))
	for i, approver := range a.Approvers {
		names[i] = string(approver.Account)
	}
	return text.Join(names)
}

// briefApprovers keeps a table from setting their names beside words that they never read.
func briefApprovers(a action) string {
	var nouns []string
	for _, d := range differences(a) {
		nouns = append(nouns, d.noun)
	}
	if len(nouns) == 0 {
		return approvers(a)
	}
	return approvers(a) + " (read another " + strings.Join(nouns, ", ") + ")"
}

func votes(a action) string {
	all := make([]string, len(a.Approvers))
	for i, approver := range a.Approvers {
		all[i] = string(approver.Account) + " " + voteDetail(approver)
		if approver.Comment != "" {
			all[i] += ": " + text.QuoteProse(approver.Comment)
		}
	}
	return strings.Join(all, "; ")
}

func voteDetail(approver kernel.Approver) string {
	detail := "as " + text.Join(approver.Roles) + ", " + present.Time(approver.At)
	if approver.Record > 0 {
		detail += ", record " + number(approver.Record)
	}
	return detail
}

func params(a action) (pairs []string) {
	for _, name := range slices.Sorted(maps.Keys(a.Params)) {
		pairs = append(pairs, name+"="+a.Params[name])
	}
	return pairs
}

func exitCode(f *kernel.Finished) string {
	if f.ExitCode == nil {
		return ""
	}
	return strconv.Itoa(*f.ExitCode)
}

// approvalNotes say where an approval was not simply of this one run, as it is described.
func approvalNotes(a action) (notes []string) {
	if a.SignedBy != "" {
		notes = append(notes, "the entry is signed by "+string(a.SignedBy))
	}
	if terms := a.Lasting; terms != nil {
		note := fmt.Sprintf("use %d of an approval that lasted until %s", terms.Use, present.Time(terms.Until))
		if terms.AnyArgs {
			note += ", for any further arguments"
		}
		if terms.AnyContent {
			note += ", for any contents of its files"
		}
		notes = append(notes, note)
	}
	for _, d := range differences(a) {
		quote := text.Quote
		if d.noun == "reason" {
			quote = text.QuoteProse
		}
		notes = append(notes, "the approvers read the "+d.noun+" "+quote(d.read))
	}
	return notes
}

// A difference is a part of an action that is not as its approvers read it.
type difference struct{ noun, read, done string }

func differences(a action) []difference {
	read := a.Approved
	if read == nil {
		return nil
	}
	return slices.DeleteFunc([]difference{
		{"request", read.What, a.What}, {"reason", read.Reason, a.Reason}, {"commit", read.Commit, a.Commit}, {"branch", read.Branch, a.Branch},
	}, func(d difference) bool { return d.read == d.done })
}
