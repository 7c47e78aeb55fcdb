package governor

import (
	"slices"

	"github.com/zqk-governance/kgov/internal/rules/signature"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// observe folds an unsigned record. After the first, none can give anyone a
// standing that they lacked: a guest gets only what needs no approval.
func (f *fold) observe(o *statement.Observation) (kind statement.Kind, answer Answer, err error) {
	if kind, err = o.Check(); err != nil {
		return "", answer, err
	}
	switch kind {
	case statement.KindGenesis:
		settings := defaultSettings(o.Genesis.Project)
		if f.state.Rules >= approvalsBindCode {
			settings = withBindingDefaults(settings)
			settings.FirstTree = o.Genesis.Tree
		}
		f.PutSettings(settings)
		_, err = f.applyChanges(o.Genesis.Changes, terms{keepQuorum: true, validate: !f.replay})
	case statement.KindGuest:
		f.actor = guest
		answer, err = f.ask(o.Guest, o.Guest.Size())
	case statement.KindFinish:
		err = f.finish(o.Finish)
	case statement.KindExpire:
		err = f.expire(o.Expire)
	case statement.KindRestore:
		// Records may have been lost: any open ticket may have been used, and any
		// earlier statement may have been accepted.
		f.endEverythingOpen(statement.CauseRestore)
	case statement.KindUpgrade:
		err = f.upgrade(o.Upgrade)
	case statement.KindSigned:
		err = f.signed(*o.Signed)
	default:
		err = unknownKind(kind)
	}
	return kind, answer, err
}

// upgrade ends the tickets that it lists. The others stay, and are judged by the new
// rules from now on.
func (f *fold) upgrade(upgrade *statement.Upgrade) error {
	if upgrade.From < approvalsBindCode && f.state.Rules >= approvalsBindCode {
		f.PutSettings(withBindingDefaults(f.Settings()))
	}
	for _, id := range upgrade.Tickets {
		ticket, _ := f.Ticket(id)
		if !ticket.Status.Open() || ticket.Governance() {
			return refuse("", "%s is not an open ticket for a request", id)
		}
		f.end(ticket, statement.Expired, statement.CauseUpgrade)
	}
	if upgrade.From < approvedAreListed && f.state.Rules >= approvedAreListed {
		for _, ticket := range slices.Collect(f.Tickets(graph.OpenTickets, 0)) {
			f.ListIfApproved(ticket)
		}
	}
	return nil
}

// signed needs no cap: it is accepted once for each signature that a signer makes.
func (f *fold) signed(entry statement.Entry) error {
	trust := signature.TrustOf(f.Graph, entry, f.state.Now)
	if !f.noteTrusted(entry.Name, trust) {
		return ErrUnchanged
	}
	f.actor.ID = entry.SignedBy
	return nil
}

func (f *fold) finish(finish *statement.Finish) error {
	run, ok := f.Run(finish.Start)
	if !ok {
		return refuse("record an outcome once, for a decision that allowed", "record %d is not an unfinished start", finish.Start)
	}
	if f.state.Rules < requesterFinishes && finish.By != "" {
		return refuse("", "under rules version %d, a finish names no account", f.state.Rules)
	}
	if f.state.Rules >= requesterFinishes && finish.By != run.Account {
		return refuse("finish with the decision that allowed it", "only the account that was allowed by record %d can finish it", finish.Start)
	}
	if finish.StartID != "" {
		return refuse("", "the log keeps no start_id")
	}
	if finish.Runner != run.Runner {
		return refuse("", "the runner logs how its own runs end, and nobody else does: see record %d", finish.Start)
	}
	f.DeleteRun(finish.Start)
	f.actor.ID = run.Account
	if ticket, ok := f.Ticket(run.Ticket); ok {
		ticket.Finish = finish
		f.save(ticket)
	}
	return nil
}

func (f *fold) expire(ids []statement.TicketID) error {
	for _, id := range ids {
		ticket, ok := f.Ticket(id)
		if !ok || !ticket.Overdue(f.state.Now) {
			return refuse("", "%s is not an open ticket past its deadline", id)
		}
		f.end(ticket, statement.Expired, "")
	}
	return nil
}

// endEverythingOpen ends all open tickets, and all statements prepared so far.
func (f *fold) endEverythingOpen(cause statement.Cause) {
	for _, ticket := range slices.Collect(f.Tickets(graph.OpenTickets, 0)) {
		f.end(ticket, statement.Expired, cause)
	}
	f.DeleteClockVotes()
	settings := f.Settings()
	settings.Restored = f.record.Seq
	f.PutSettings(settings)
}
