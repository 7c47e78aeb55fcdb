package present

import (
	"fmt"
	"slices"

	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// Parts are a ticket's fields, grouped for a page that has more than one place to put them.
type Parts struct {
	// Asked is what is asked for and why, with whatever is unusual about it.
	Asked Fields
	// Files are its scripts, input and diffs.
	Files Fields
	// Routine is the rest of how it would run.
	Routine Fields
	// Standing is its votes and its past.
	Standing Fields
}

// Fields describes the ticket: who asks, for what, and where it stands.
func (r Review) Fields() Fields {
	return slices.Concat(r.identity(), r.alerts(), r.asked(), r.files(), r.standing())
}

// Parts has all of Fields.
func (r Review) Parts() Parts {
	p := Parts{Files: r.files(), Routine: r.identity(), Standing: r.standing()}
	asked := r.asked()
	for _, field := range asked {
		switch {
		case isRoutine(field):
			p.Routine = append(p.Routine, field)
		case field.Label == "Their reason" && isTall(asked[0]): // which would push it out of sight
			p.Asked = slices.Insert(p.Asked, 0, field)
		default:
			p.Asked = append(p.Asked, field)
		}
	}
	p.Asked = append(r.alerts(), p.Asked...)
	return p
}

// isTall reports whether a field would take more than a few lines on a phone.
func isTall(field Field) bool { return len(field.Rows) > 0 || len(field.Lines[0].Text) > 160 }

// isRoutine holds for the fields that nearly every command has, unless they warn.
func isRoutine(field Field) bool {
	switch field.Label {
	case "Reach", "Runs", "Host", "Program", "Binds", "Left out", "Reads", "Pinned", "Files", "Timeout", "Signature names":
		return !field.Warns()
	}
	return false
}

func (r Review) identity() (f Fields) {
	f.Add("Ticket", Plain, string(r.ID))
	f.Add("Asked by", Strong, fmt.Sprintf("%s at %s", r.Requester, Time(r.OpenedAt)))
	return f
}

func (r Review) alerts() (f Fields) {
	if r.Unusable.Kind != "" {
		f.Add("Cannot be used", Warning, r.Unusable.Why, r.Unusable.Next(r.Requester))
	}
	return f
}

func (r Review) asked() (f Fields) {
	if request := r.Subject.Request; request != nil {
		f = asked(request, r.ChangedFiles)
		f.Add("Replaces", Strong, r.replaces())
		return f
	}
	f.Add("Change", Strong, r.Brief.String())
	f = append(f, grounds(r.Subject.Proposal)...)
	if r.Plan != nil {
		f.Add("Consequences", Warning, r.Plan.Consequences...)
	}
	return f
}

func (r Review) files() (f Fields) {
	proposal := r.Subject.Proposal
	switch {
	case proposal == nil:
		return slices.Concat(r.bound, theirWord(r.Subject.Request), r.attached)
	case r.Plan != nil:
		f = diffs(r.Plan.Diffs, proposal.Changes)
	case len(r.Hindsight.Diffs) > 0:
		f = diffs(r.Hindsight.Diffs, proposal.Changes)
	default:
		f = Changes(proposal.Changes)
	}
	f = append(f, r.bound...)
	f.addLongReason(proposal.Reason)
	return f
}

func (r Review) standing() (f Fields) {
	f.AddLines("Before", r.before())
	f.Add("Not shown", Warning, r.Gaps())
	if r.Unreadable != "" {
		f.Add("Unreadable", Warning, "it CANNOT BE APPROVED: "+r.Unreadable)
	}
	f.Add("Problem", Warning, text.Escape(r.Problem))
	if len(r.ChangedFiles) > 0 {
		f.Add("Files now", Warning, "changed: "+someFiles(r.ChangedFiles, text.Word))
	} else if r.compared {
		f.Add("Files now", Plain, "all still match")
	}
	if r.Today.Verdict != statement.Deny {
		f.Add("Why it waits", Plain, text.Escape(r.Today.Reason))
	}
	f.Add("Policies", Plain, text.Join(r.Policies))
	for _, policy := range r.Hindsight.Policies {
		lines := text.Lines(policy.Cedar)
		heading := Line{Text: string(policy.ID) + "  (as it was at this ticket's end; it has changed since)"}
		f = append(f, Field{Label: "Policy then", Lines: []Line{heading}, Rows: numbered(lines), Bulky: true, Language: "cedar"})
	}
	f.AddLines("Earlier votes", earlierLines(r.EarlierVotes))
	f.AddLines("Votes", Votes(r.Votes))
	f.Add("Approvals", Plain, r.Approvals.String())
	f.Add("Lasting", Warning, r.lasting()...)
	if r.Unusable.Kind != "" {
		f.Add("Status", Warning, fmt.Sprintf("%s, so it cannot be used; it expires in %s", r.Unusable.Kind, Span(r.Deadline().Sub(r.now))))
		return f
	}
	f.Add("Can still vote", Plain, text.Join(r.Awaiting))
	f.Add("Status", Strong, Status(r.Ticket.Ticket, r.now))
	if !r.Status.Open() {
		f.Add("Ended", Plain, Time(r.ClosedAt))
	}
	return f
}

func numbered(lines []string) (rows []Row) {
	for i, line := range lines {
		rows = append(rows, Row{Number: i + 1, Bar: AsWritten, Sign: " ", Line: Line{Text: line}})
	}
	return rows
}

func (r Review) replaces() string {
	switch r.Replaces {
	case "":
		return ""
	case r.Since:
		return r.Replaces.Short() + ", which was approved and went stale; only the difference is shown"
	}
	return r.Replaces.Short() + ", which went stale"
}

// proposed describes a change set with no store to compare to.
func proposed(p *statement.Proposal, contents Contents) Fields {
	f := slices.Concat(Changes(p.Changes), contents.bound, grounds(p))
	f.addLongReason(p.Reason)
	return f
}

// grounds says why a change set was proposed.
func grounds(p *statement.Proposal) (f Fields) {
	f.addReason(p.Reason)
	if p.NotSecret {
		f.Add("Not secret", Warning, "the proposer says that nothing here is a credential")
	}
	if p.Invitation != nil {
		f.Add("Invitation", Warning, "whoever opened the link made this key; check its fingerprint with the person who was invited")
	}
	return f
}
