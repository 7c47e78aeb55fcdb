package web

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"net/http"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// Enrolling takes three steps: the browser is told whose passkey to make, the new passkey is
// asked to sign its own proposal, and that is submitted. The server keeps nothing in
// between. The rules see to it that an invitation is good, and used once.

type welcomeView struct {
	Account, Inviter      statement.AccountID
	Project, Code, Handle string
}

// invited returns the proposal that the form's invitation would allow for a key.
func (t *Team) invited(v visit, key validation.PublicKey) (inviting *statement.Statement, unsigned []byte, err error) {
	envelope, signed, err := t.readLink(v)
	if err != nil {
		return nil, nil, err
	}
	inviting = signed.Statement()
	if inviting.Body.Invitation == nil || inviting.Body.Invitation.Origin != t.origin {
		return nil, nil, t.notOurs()
	}
	// The rules allow for a clock that is off, which would add minutes to what the inviter chose.
	if !t.kernel.Now().Before(inviting.ExpiresAt) {
		return nil, nil, fault.New(kernel.ErrRefused, "ask for a new link", "the invitation has expired")
	}
	inviter, err := t.kernel.Person(v.Context(), signed.Key())
	if err != nil {
		return nil, nil, err
	}
	if inviter.ID != inviting.SignedBy {
		return nil, nil, t.notOurs()
	}
	unsigned, err = t.kernel.PrepareInvited(v.Context(), envelope, signed.Key(), inviting.Body.Invitation.Account, key)
	return inviting, unsigned, err
}

// welcome tries the invitation on a throw-away key, so that nobody makes a passkey for nothing.
func (t *Team) welcome(v visit) error {
	trial, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	spki, err := x509.MarshalPKIXPublicKey(trial.Public())
	if err != nil {
		return err
	}
	key, err := t.newPasskey(spki)
	if err != nil {
		return err
	}
	inviting, _, err := t.invited(v, key)
	if err != nil {
		return err
	}
	account := inviting.Body.Invitation.Account
	handle := base64.RawURLEncoding.EncodeToString(newHandle(account))
	t.plain.outside(v.writer, http.StatusOK, view{"welcome", welcomeView{account, inviting.SignedBy, t.plain.project, v.PostFormValue("code"), handle}})
	return nil
}

func (t *Team) newPasskey(spki []byte) (validation.PublicKey, error) {
	key, err := validation.NewPasskey(spki, t.origin)
	if err != nil {
		return key, malformed("try another device or browser", "%v", err)
	}
	return key, nil
}

func (t *Team) askForProof(v visit) error {
	key, err := t.newPasskey(v.bytes("key"))
	if err != nil {
		return err
	}
	_, unsigned, err := t.invited(v, key)
	if err != nil {
		return err
	}
	proof := newPrompt("/invite-proof", "Sign with the new passkey", unsigned, validation.StatementNamespace)
	proof.Credential = v.PostFormValue("credential")
	proof.Hidden = map[string]string{"key": v.PostFormValue("key"), "proposal": base64.RawURLEncoding.EncodeToString(unsigned)}
	t.plain.outside(v.writer, http.StatusOK, view{"proof", proof})
	return nil
}

type proposedView struct {
	Ticket statement.TicketID
	Key    statement.Fingerprint
}

func (t *Team) proposePasskey(v visit) error {
	key, err := t.newPasskey(v.bytes("key"))
	if err != nil {
		return err
	}
	envelope, err := t.assertionIn(v).Envelope(key, v.bytes("proposal"))
	if err != nil {
		return err
	}
	signed, err := validation.Open(envelope)
	if err != nil {
		return err
	}
	// Without an invitation, the store's refusal would tell a stranger which accounts exist.
	proposal := signed.Statement().Body.Change
	if proposal == nil || proposal.Invitation == nil || signed.Statement().Store != t.store {
		return t.notOurs()
	}
	inviting, err := validation.Open(*proposal.Invitation)
	if err != nil {
		return err
	}
	if _, err := t.kernel.Person(v.Context(), inviting.Key()); err != nil {
		return err
	}
	decision, err := t.kernel.Submit(v.Context(), envelope)
	if err != nil {
		return err
	}
	t.logger.Info("inbox: passkey proposed", "key", signed.Key(), "ticket", decision.Ticket, "address", addressOf(v.Request))
	t.plain.outside(v.writer, http.StatusOK, view{"proposed", proposedView{decision.Ticket, signed.Key()}})
	return nil
}
