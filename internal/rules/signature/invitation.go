package signature

import (
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// Voucher returns the signature that ties a statement to its account: its own or, if a
// passkey proposes itself, that of its invitation.
func (s *Signed) Voucher() *Signed {
	if s.invitation != nil {
		return s.invitation
	}
	return s
}

// openInvitation holds a proposal that carries an invitation to what that allows: the
// passkey that signed it, for the invited account, and not a word more.
func (s *Signed) openInvitation() error {
	proposal := s.statement.Body.Change
	if proposal == nil || proposal.Invitation == nil {
		return nil
	}
	opened, err := Open(*proposal.Invitation)
	if err != nil {
		return fault.Wrap(err, "the invitation")
	}
	inviting := opened.statement
	invitation := inviting.Body.Invitation
	if invitation == nil || inviting.SignedBy != s.statement.SignedBy || inviting.Store != s.statement.Store {
		return fault.New(ErrInvalid, "ask for a new invitation", "what the proposal carries is not an invitation by %s to this store", s.statement.SignedBy)
	}
	allowed := statement.Change{Op: statement.AddKey, Account: invitation.Account, Key: Key{s.signature.Key, statement.PasskeyComment}.String()}
	onlyThat := len(proposal.Changes) == 1 && proposal.Changes[0] == allowed && proposal.Reason == "" && len(proposal.Stored) == 0 &&
		proposal.Base == 0 && !proposal.NotSecret && s.statement.Shown == nil
	if !onlyThat || s.origin != invitation.Origin {
		return fault.New(ErrInvalid, "open the invitation's link in a browser",
			"the invitation only lets a passkey propose itself for %s, at %s", invitation.Account, invitation.Origin)
	}
	s.invitation = opened
	return nil
}
