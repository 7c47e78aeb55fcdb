package governor

import (
	"math"
	"slices"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/remedy"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// maxSessions bounds one account's live ingest sessions.
const maxSessions = 32

// An allowance is how far past its account's caps a statement may go.
type allowance struct{ records, bytes, tickets int64 }

var (
	// reserve is for statements that only take something away, so that a flood
	// cannot hold off its own revocation. It is finite, or those would be a flood.
	reserve = allowance{records: 1000, bytes: 32 << 20, tickets: 100}
	// endless is for giving up one's own key, which can be done once a key.
	endless = allowance{1 << 60, 1 << 60, 1 << 60}
)

func (f *fold) allowanceFor(body statement.Body) allowance {
	proposal := body.Proposal()
	switch {
	case body.Change != nil && f.state.RevokesKeysOf(f.actor.ID, proposal.Changes) && len(f.record.Statement) <= statement.MaxReasonBytes:
		return endless
	case body.Withdraw != nil, body.Vote != nil && body.Vote.Stance != statement.Approve,
		proposal != nil && f.actor.HasRole(statement.RoleAdmin) &&
			!slices.ContainsFunc(proposal.Changes, func(c statement.Change) bool { return !c.Revokes() }):
		return reserve
	}
	return allowance{}
}

// What a suspended account may log in a clock hour is little, since suspending is how
// the admins stop a flood.
const (
	maxSuspendedRecords = 100
	maxSuspendedBytes   = 1 << 20
)

// charge counts one record against the actor's hourly caps. The record that
// crosses the byte cap still passes, so that no size is for ever too large.
func (f *fold) charge(bytes int, extra allowance) error {
	if err := f.state.checkHourlyCaps(f.actor.ID, extra); err != nil {
		return err
	}
	f.PutUsage(f.actor.ID, withRecord(f.state.thisHour(f.Usage(f.actor.ID)), bytes))
	return nil
}

// chargeSuspended keeps a count of its own, so that what an account did before it
// was suspended cannot hide what it tries after.
func (f *fold) chargeSuspended(bytes int) error {
	usage := f.state.thisHour(f.SuspendedUsage(f.actor.ID))
	if usage.Records >= maxSuspendedRecords || usage.Bytes >= maxSuspendedBytes {
		return refuse("", "%s has reached its cap of denials for this hour", f.actor.ID)
	}
	f.PutSuspendedUsage(f.actor.ID, withRecord(usage, bytes))
	return nil
}

// chargeRequest is charge for a request. At a cap, one that would be denied is told so:
// it would gain nothing by waiting.
func (f *fold) chargeRequest(request *statement.Request, bytes int) (err error) {
	if f.actor.Status == graph.Active {
		err = f.charge(bytes, allowance{})
	} else {
		err = f.chargeSuspended(bytes)
	}
	if err == nil {
		return nil
	}
	if answer := f.Decide(f.state, f.actor.ID, request); answer.Verdict == statement.Deny {
		return answer.Remedy.Errorf(ErrRefused, "%s (not logged: %s)", answer.Reason, err.Error())
	}
	return err
}

func withRecord(usage graph.Usage, bytes int) graph.Usage {
	usage.Records++
	usage.Bytes += int64(bytes)
	return usage
}

// thisHour forgets what was spent in another hour.
func (s State) thisHour(usage graph.Usage) graph.Usage {
	if hour := s.Now.Unix() / 3600; usage.Hour != hour {
		usage.Hour, usage.Records, usage.Bytes = hour, 0, 0
	}
	return usage
}

func (s State) checkHourlyCaps(account statement.AccountID, extra allowance) error {
	reached := func(setting string, limit int64) error {
		nextHour := s.Now.Truncate(time.Hour).Add(time.Hour)
		return capReached(remedy.Remedy{Step: remedy.WaitForCap, About: setting, Detail: formatTime(nextHour)}, account, limit, setting)
	}
	settings, usage := s.Graph.Settings(), s.thisHour(s.Graph.Usage(account))
	switch {
	case usage.Records >= settings.RecordsPerHour+extra.records:
		return reached("records_per_hour", settings.RecordsPerHour)
	case usage.Bytes >= settings.BytesPerHour+extra.bytes:
		return reached("bytes_per_hour", settings.BytesPerHour)
	}
	return nil
}

func (f *fold) checkTicketCap() error {
	return f.state.checkOpenTickets(f.actor.ID, f.allowanceFor(f.statement.Body).tickets)
}

// checkOpenTickets refuses one more ticket, if the account has its cap and spare more.
func (s State) checkOpenTickets(account statement.AccountID, spare int64) error {
	limit := int64(s.Graph.Settings().MaxOpenTickets)
	if s.Graph.Usage(account).OpenTickets >= limit+spare {
		return capReached(remedy.To(remedy.WithdrawTicket), account, limit, "open tickets")
	}
	return nil
}

// capAhead returns the cap that a request would meet, given Check's answer so far.
func (s State) capAhead(subject statement.Subject, answer Answer) error {
	account := subject.Account
	if err := s.checkHourlyCaps(account, allowance{}); err != nil {
		return err
	}
	opensTicket := answer.Verdict == statement.NeedsApproval && answer.Ticket == ""
	if !opensTicket || s.checkOpenTickets(account, 0) == nil {
		return nil
	}
	if _, found := s.makesWay(subject); found && s.checkOpenTickets(account, 1) == nil {
		return nil
	}
	// The request itself would first end the ticket that it replaces, and those that are overdue.
	var ending int64
	if replaced, _ := s.Graph.Ticket(answer.Replaces); replaced.TakesRoom() {
		ending++
	}
	for _, id := range s.Graph.OverdueTickets(s.Now, math.MaxInt) {
		if ticket, _ := s.Graph.Ticket(id); ticket.Requester == account && ticket.TakesRoom() {
			ending++
		}
	}
	return s.checkOpenTickets(account, ending)
}

func capReached(cure remedy.Remedy, account statement.AccountID, limit int64, what string) error {
	return fault.As(ErrRefused, "", cure.Errorf(ErrCapped, "%s has reached its cap of %d %s", account, limit, what))
}
