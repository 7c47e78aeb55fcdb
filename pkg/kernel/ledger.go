package kernel

import (
	"cmp"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/zqk-governance/kgov/internal/rules/governor"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

var errUnverified = errors.New("no audit has verified the whole log for this survey")

// A Period is a stretch of time with both its ends. A zero time is no bound.
type Period struct {
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// Has reports whether a moment lies in the period.
func (p Period) Has(t time.Time) bool {
	return !t.Before(p.Since) && (p.Until.IsZero() || !t.After(p.Until))
}

// A Ledger is a Survey of the approved runs and the changes of a period. They wait in a
// temporary file until the audit has ended, so close it after use.
type Ledger struct {
	Period Period
	// All also lists what was allowed with no approval.
	All bool

	totals   Totals
	verified bool
	spool    spool
	// listed is in order of record.
	listed []listedAction
	// read has what the approvers of each open ticket were shown.
	read map[statement.TicketID]Description
}

// A listedAction says where an action and its finish are in the spool. A finish follows
// its action, so zero stands for none.
type listedAction struct {
	record         uint64
	action, finish int64
}

// Totals count the actions of a Ledger's period.
type Totals struct {
	// Runs and Changes are those listed. Runs takes in requests.
	Runs    int `json:"runs"`
	Changes int `json:"changes"`
	// NotSeparated, AuthorUnnamed and Unfinished are among those listed.
	NotSeparated  int `json:"not_separated"`
	AuthorUnnamed int `json:"author_unnamed"`
	Unfinished    int `json:"unfinished"`
	// LeftOut were allowed with no approval, and are not listed.
	LeftOut int `json:"left_out"`
}

// Totals returns the counts, once the audit has ended.
func (l *Ledger) Totals() Totals { return l.totals }

// Actions yields the actions, oldest first. A finish counts even if it came after the period.
func (l *Ledger) Actions() iter.Seq2[Action, error] {
	return func(yield func(Action, error) bool) {
		if !l.verified {
			yield(Action{}, errUnverified)
			return
		}
		for _, listed := range l.listed {
			var action Action
			err := l.spool.get(listed.action, &action)
			if err == nil && listed.finish != 0 {
				var end conclusion
				err = l.spool.get(listed.finish, &end)
				action.Outcome, action.Finish = end.Outcome, &end.Finish
			}
			if !yield(action, err) || err != nil {
				return
			}
		}
	}
}

// Close removes the temporary file.
func (l *Ledger) Close() error { return l.spool.close() }

func (l *Ledger) before(_ *graph.Graph, record *statement.Record) {
	if record.Seq == 0 {
		_ = l.Close() // nothing in it is needed
		*l = Ledger{Period: l.Period, All: l.All, read: map[statement.TicketID]Description{}}
	}
}

func (l *Ledger) after(g *graph.Graph, o opened, result governor.Result) error {
	if result.Kind == statement.KindFinish {
		return l.finish(o.record)
	}
	l.noteRead(o, result.Outcome.Ticket)
	defer l.forgetClosed(g, result.Tickets)
	if !l.Period.Has(o.record.Time) {
		return nil
	}
	if result.Outcome.Verdict == statement.Allow && result.Outcome.Ticket == "" && !l.All {
		l.totals.LeftOut++
		return nil
	}
	action, ok := l.actionOf(g, o, result)
	if !ok {
		return nil
	}
	offset, err := l.spool.put(action)
	l.listed = append(l.listed, listedAction{record: action.Record, action: offset})
	l.totals.count(action)
	return err
}

func (l *Ledger) end(*graph.Graph) error {
	l.verified = true
	return l.spool.flush()
}

func (t *Totals) count(action Action) {
	if action.Kind == ChangeAction {
		t.Changes++
	} else {
		t.Runs++
		t.Unfinished++
	}
	if action.Duties == DutiesAuthorUnnamed {
		t.AuthorUnnamed++
	} else if !action.Separated {
		t.NotSeparated++
	}
}

func (l *Ledger) finish(record *statement.Record) (err error) {
	i, listed := slices.BinarySearchFunc(l.listed, record.Observation.Finish.Start, func(a listedAction, start uint64) int { return cmp.Compare(a.record, start) })
	if !listed {
		return nil
	}
	end := conclusionOf(record)
	if end.Outcome != Unknown {
		l.totals.Unfinished--
	}
	l.listed[i].finish, err = l.spool.put(end)
	return err
}

// noteRead keeps a ticket's subject, which the record that spends or applies it need not
// repeat. A vote carries it, and so does the first proposal, since later ones only join.
func (l *Ledger) noteRead(o opened, ticket statement.TicketID) {
	if _, known := l.read[ticket]; known || o.signed == nil {
		return
	}
	switch body := o.signed.Statement().Body; {
	case body.Vote != nil:
		l.read[ticket] = descriptionOf(body.Vote.Subject)
	case body.Change != nil:
		l.read[ticket] = descriptionOf(statement.Subject{Proposal: body.Change})
	}
}

func (l *Ledger) forgetClosed(g *graph.Graph, touched []statement.TicketID) {
	for _, id := range touched {
		if _, known := l.read[id]; !known {
			continue
		}
		if ticket, _ := g.Ticket(id); !ticket.Status.Open() {
			delete(l.read, id)
		}
	}
}

// actionOf returns what a record started or changed, if it did either.
func (l *Ledger) actionOf(g *graph.Graph, o opened, result governor.Result) (a Action, ok bool) {
	outcome := result.Outcome
	a = Action{
		Record: o.record.Seq, Time: o.record.Time, Kind: ChangeAction, Requester: result.Account, Outcome: Applied,
		Cause: outcome.Cause, Policies: outcome.Policies, Ticket: outcome.Ticket, Approvals: outcome.Approvals, Approvers: result.Approvers,
	}
	switch {
	case outcome.Verdict == statement.Allow && o.signed == nil:
		a.start(o.record.Observation.Guest)
	case outcome.Verdict == statement.Allow:
		a.start(o.signed.Statement().Body.Request)
		if a.Ticket != "" {
			ticket, _ := g.Ticket(a.Ticket)
			a.spend(ticket, l.read[a.Ticket])
		}
	case result.Kind == statement.KindChange && outcome.Cause == statement.CauseOwnKey:
		// It is the holder's own doing, even if it joined another's proposal.
		a.Description, a.Approvals = descriptionOf(statement.Subject{Proposal: o.signed.Statement().Body.Change}), nil
	case outcome.Status == statement.Used && (result.Kind == statement.KindChange || result.Kind == statement.KindVote):
		ticket, _ := g.Ticket(a.Ticket)
		a.Description, a.Requester = l.read[a.Ticket], ticket.Requester
	case result.Kind == statement.KindResetClock && len(a.Approvers) > 0:
		from := o.signed.Statement().Body.ResetClock.From
		a.What, a.Requester = "reset the log's time from "+from.UTC().Format(time.RFC3339), a.Approvers[0].Account
	case result.Kind == statement.KindSigned:
		a.Entry, a.Cause = o.record.Observation.Signed.Name, statement.CauseTrustedEntry
		a.What = "sign entry " + a.Entry
	default:
		return Action{}, false
	}
	requester, _ := g.Account(a.Requester)
	author, _ := g.Account(a.For)
	a.RequesterKind = requester.Kind
	a.judgeDuties(author.Kind)
	return a, true
}

func (a *Action) start(request *Request) {
	a.Kind, a.Outcome, a.For, a.Params = RequestAction, Unknown, request.For, request.Params
	a.Description = descriptionOf(statement.Subject{Request: request})
	command := request.Command
	if command == nil {
		return
	}
	a.Kind, a.Entry, a.Place = RunAction, request.Resource, placeOf(command)
	if command.Bound != nil {
		a.Tree = command.Bound.Tree
	}
	if a.Cause == statement.CauseTrustedEntry {
		a.SignedBy = command.Entry.SignedBy
	}
}

func (a *Action) spend(ticket graph.Ticket, read Description) {
	if terms := ticket.Lasting; terms != nil && (terms.Uses != 1 || terms.AnyArgs || terms.AnyContent) {
		a.Lasting = &LastingUse{terms.Used, terms.Until, terms.AnyArgs, terms.AnyContent}
	}
	// People give the reason when they first ask, and seldom again when they spend the ticket.
	if a.Reason == "" && a.What == read.What {
		a.Reason = read.Reason
	}
	if read != a.Description {
		a.Approved = &read
	}
}
