// Package propose shows a change to the person who makes it, then signs and sends
// it, or prints it to be signed elsewhere.
package propose

import (
	"cmp"
	"errors"
	"slices"

	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/output"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// PrintPrepared prints the bytes to sign. Hidden characters become JSON escapes,
// which leaves the statement's meaning as it is.
func PrintPrepared(s *session.Session, k *kernel.Client, body statement.Body) error {
	unsigned, err := k.Prepare(s.Ctx, statement.AccountID(s.As), body)
	if err == nil {
		s.Out.Raw(string(text.JSON(unsigned)))
	}
	return err
}

// SendAsPerson signs with the person's key, after any passphrase, and submits.
func SendAsPerson(s *session.Session, k *kernel.Client, body statement.Body) (decision kernel.Decision, err error) {
	key, err := s.PersonKey(k)
	if err != nil {
		return decision, err
	}
	return SendWith(s, k, key, body)
}

// SendWith is SendAsPerson with a key that is at hand, and may be unlocked already.
func SendWith(s *session.Session, k *kernel.Client, key *validation.KeyFile, body statement.Body) (decision kernel.Decision, err error) {
	if proposal := body.Proposal(); proposal == nil || len(proposal.Changes) <= ShownChanges {
		return k.Send(s.Ctx, key, body)
	}
	if err := key.Unlock(); err != nil {
		return decision, err
	}
	err = s.While("signing and writing "+text.Count(len(body.Proposal().Changes), "change"), func() (err error) {
		decision, err = k.Send(s.Ctx, key, body)
		return err
	})
	return decision, err
}

// Changes asks for a small change, and says what follows from it. What the
// command line does not spell out, such as a file that an agent may have written
// or the text of a policy that is removed, is shown first. That, and a revocation,
// which is for ever, is confirmed if anyone is there to ask.
func Changes(s *session.Session, k *kernel.Client, changes ...statement.Change) error {
	plan, err := Plan(s, k, changes)
	if err != nil {
		return err
	}
	if len(plan.Diffs) > 0 && slices.ContainsFunc(changes, func(c statement.Change) bool {
		return slices.Contains([]statement.Op{statement.AddKey, statement.PutPolicy, statement.RemovePolicy, statement.RevokeKey, statement.RevokeEntry}, c.Op)
	}) {
		s.Err.Fields(present.Plan(plan, changes))
		if plan.LastKeyOf != "" && !s.Prepare && mayBe(s, k, plan.LastKeyOf) {
			s.Err.Say(present.Warning, "note: to replace a key, wait until the new one is enrolled; if this one was stolen, go on")
			err = s.Confirm("End governance for good?")
		} else {
			err = ConfirmAtTerminal(s, "Sign this?")
		}
		if err != nil {
			return err
		}
	} else {
		for _, consequence := range plan.Consequences {
			s.Err.Say(present.Warning, "note: "+consequence)
		}
	}
	return SendChanges(s, k, changes, plan.Base)
}

func mayBe(s *session.Session, k *kernel.Client, account statement.AccountID) bool {
	who, _ := s.WhoAmI(k)
	return who == "" || who == account
}

// ConfirmAtTerminal asks only if someone is there, and is about to sign.
func ConfirmAtTerminal(s *session.Session, question string) error {
	if s.Prepare || s.Keyboard() == nil {
		return nil
	}
	return s.Confirm(question)
}

// SendChanges proposes a change set, or prepares it. Base is that of the plan
// that was shown, if one was.
func SendChanges(s *session.Session, k *kernel.Client, changes []statement.Change, base uint64) error {
	body := statement.Body{Change: s.Proposal(changes, base)}
	switch {
	case len(changes) == 0:
		return ReportChange(s, kernel.Decision{}, kernel.ErrUnchanged)
	case !s.Prepare:
		decision, err := SendAsPerson(s, k, body)
		return ReportChange(s, decision, err)
	}
	if err := PrintPrepared(s, k, body); err != nil {
		return ReportChange(s, kernel.Decision{}, err)
	}
	return nil
}

type changeResult struct {
	kernel.Decision
	Changed bool `json:"changed"`
}

// ReportChange prints what became of a change. One that changes nothing succeeds.
func ReportChange(s *session.Session, decision kernel.Decision, err error) error {
	if errors.Is(err, kernel.ErrUnchanged) {
		if s.Prepare {
			s.Err.Sayf("%v", kernel.ErrUnchanged)
			return nil
		}
		decision = kernel.Decision{Verdict: statement.Allow, Reason: kernel.ErrUnchanged.Error()}
		return s.Emit(changeResult{Decision: decision}, func() { s.Out.Sayf("%s", decision.Reason) })
	}
	if err != nil {
		return err
	}
	err = s.Emit(changeResult{decision, decision.Allowed()}, func() {
		if decision.Allowed() {
			s.Out.Sayf("%s", decision.Reason)
		} else {
			output.Decision(s.Out, decision)
		}
	})
	return cmp.Or(err, exit.For(decision))
}

// Enrolment shows and signs the changes that a command needs before it can go on. If they have to
// wait for other admins, it reports that with the words of then, and returns the exit code.
func Enrolment(s *session.Session, k *kernel.Client, changes []statement.Change, reason, then string) error {
	if len(changes) == 0 {
		return nil
	}
	plan, err := Plan(s, k, changes)
	if err != nil || len(plan.Diffs) == 0 {
		return err
	}
	s.Err.Fields(present.Plan(plan, changes))
	if err := ConfirmAtTerminal(s, "Sign this?"); err != nil {
		return err
	}
	decision, err := SendAsPerson(s, k, statement.Body{Change: &statement.Proposal{Changes: changes, Reason: reason, Base: plan.Base}})
	if err != nil || decision.Allowed() {
		return err
	}
	decision.Next += "; " + then
	return ReportChange(s, decision, nil)
}
