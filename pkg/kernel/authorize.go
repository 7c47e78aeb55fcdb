package kernel

import (
	"context"
	"errors"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/credential"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// Authorize decides the signer's request and logs the decision. If approval is
// needed it opens a ticket, or spends the approved one for the same request. Go
// ahead only if the decision is Allowed, and then call Finish. A nil signer
// asks as the guest.
func (c *Client) Authorize(ctx context.Context, signer ssh.Signer, request Request) (Decision, error) {
	if noKey(signer) {
		return c.SubmitAsGuest(ctx, request)
	}
	return c.Send(ctx, signer, statement.Body{Request: &request})
}

// Await is Authorize that waits for approval, and for room under the account's caps.
// It calls request before each try, so that files can be hashed afresh, and waiting, if
// not nil, before each wait. It waits for one ticket only: if the request has changed by
// the time that is approved, or another caller spends it, the decision names the new
// ticket and does not allow.
func (c *Client) Await(ctx context.Context, signer ssh.Signer, request func() (Request, error), waiting func(Decision)) (Decision, error) {
	if waiting == nil {
		waiting = func(Decision) {}
	}
	var awaited statement.TicketID
	for {
		asked, err := request()
		if err != nil {
			return Decision{}, err
		}
		decision, err := c.Authorize(ctx, signer, asked)
		if errors.Is(err, ErrCapped) {
			waiting(AtCap(err))
			if err := c.waitForRoom(ctx, signer, asked); err != nil {
				return Decision{}, err
			}
			continue
		}
		if err != nil || decision.Verdict != statement.NeedsApproval {
			return decision, err
		}
		if awaited != "" && decision.Ticket != awaited {
			return c.overtaken(ctx, awaited, decision), nil
		}
		waiting(decision)
		awaited = decision.Ticket
		ticket, err := c.Wait(ctx, awaited)
		if err != nil {
			return Decision{}, err
		}
		// A ticket that another caller used, or did without, is no refusal of this one.
		if !ticket.Status.Open() && ticket.Status != statement.Used && ticket.Cause != statement.CauseUnneeded {
			return ended(ticket), nil
		}
	}
}

// overtaken tells a waiter why it has a new ticket, if another caller spent its first.
func (c *Client) overtaken(ctx context.Context, awaited statement.TicketID, decision Decision) Decision {
	if standing, err := c.Standing(ctx, awaited); err == nil && standing.Status == statement.Used {
		decision.Reason = "another caller spent the ticket " + awaited.Short() + ", so a new one is needed; " + decision.Reason
	}
	return decision
}

// waitForRoom returns once no cap would refuse the request. Room comes with a record
// or with time alone, so it looks again every little while. Looking signs nothing.
func (c *Client) waitForRoom(ctx context.Context, signer ssh.Signer, request Request) error {
	as, err := c.Asker(ctx, signer)
	if err != nil {
		return err
	}
	ticker := time.NewTicker(500 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
		decision, err := c.Check(ctx, as, request)
		if err != nil || decision.Cause != statement.CauseCap {
			return err
		}
	}
}

// ended is the answer to someone whose ticket closed while they waited.
func ended(ticket Ticket) Decision {
	decision := Decision{
		Verdict: statement.Deny, Cause: statement.CauseTicket, Reason: ticket.Ending, Ticket: ticket.ID, Status: ticket.Status,
		Next: "`kgov ticket show " + ticket.ID.Short() + "` has its history; asking again opens a new ticket",
	}
	if ticket.Cause == statement.CauseCap {
		decision.Verdict, decision.Cause = statement.NotYet, statement.CauseCap
		decision.Reason += ": it made way for a newer job's"
		decision.Next = "ask again; for so many jobs at once, an admin can raise max_open_tickets"
	}
	if ticket.Cause == statement.CauseStale {
		// Asking again from here could make the newer ticket stale in its turn.
		decision.Verdict, decision.Cause = statement.NotYet, statement.CauseStale
		decision.Reason += ": what it bound has changed, and a newer request's ticket replaces it"
		decision.Next = "make the same request again"
	}
	return decision
}

// Finish records how an allowed action turned out, given the decision that
// allowed it. Failure may be nil. Without a finish, the log shows a start whose outcome is unknown.
func (c *Client) Finish(ctx context.Context, allowed Decision, exitCode int, failure error) error {
	finish := statement.Finish{Start: allowed.Record, StartID: allowed.RecordID, By: allowed.Requester, ExitCode: exitCode}
	if failure != nil {
		// Once it is clipped, the start of a credential might not be recognised.
		said := credential.Withhold(strings.TrimSpace(failure.Error()))
		finish.Error = text.Clip(text.Escape(said), statement.MaxNameBytes/4)
	}
	// What happened has happened, so a cancelled caller still gets it logged.
	return c.SubmitFinish(context.WithoutCancel(ctx), finish)
}

// Gate calls act if and when the request is allowed, and records the outcome.
// It waits for approval until ctx ends, and calls waiting, if not nil, when it
// starts to. Any other decision is returned as a *NotAllowedError.
func (c *Client) Gate(ctx context.Context, signer ssh.Signer, request Request, waiting func(Decision), act func() error) error {
	decision, err := c.Await(ctx, signer, func() (Request, error) { return request, nil }, waiting)
	if err != nil {
		return err
	}
	if !decision.Allowed() {
		return &NotAllowedError{decision}
	}
	if err := act(); err != nil {
		return fault.Combine(err, c.Finish(ctx, decision, 1, err))
	}
	return fault.Wrap(c.Finish(ctx, decision, 0, nil), "the action was done, but its outcome is not logged")
}
