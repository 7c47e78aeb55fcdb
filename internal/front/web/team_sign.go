package web

import (
	"context"
	"encoding/base64"
	"net/http"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// A prompt is a form whose button asks a passkey to sign, and posts the answer.
type prompt struct {
	Action, Label, Challenge string
	// Credential, if set, is the only passkey that the browser offers.
	Credential string
	Hidden     map[string]string
}

func newPrompt(action, label string, message []byte, namespace string) *prompt {
	return &prompt{Action: action, Label: label, Challenge: base64.RawURLEncoding.EncodeToString(validation.PasskeyChallenge(message, namespace))}
}

// bytes reads a field that the script encoded. One that is damaged is empty, and fails its check.
func (v visit) bytes(name string) []byte {
	decoded, err := base64.RawURLEncoding.DecodeString(v.PostFormValue(name))
	if err != nil {
		return nil
	}
	return decoded
}

// assertionIn supplies the origin itself, so that one made anywhere else does not verify.
func (t *Team) assertionIn(v visit) validation.Assertion {
	return validation.Assertion{Origin: t.origin, AuthenticatorData: v.bytes("authenticator"), ClientData: v.bytes("client"), Signature: v.bytes("signature")}
}

// A draft is a statement that waits for a passkey. It is also the error with which a
// handler's attempt to sign comes back, since only the next request can have the signature.
type draft struct {
	unsigned []byte
	until    time.Time
	// form is set if it came from a ticket's page.
	form signedForm
}

func (*draft) Error() string { return "the statement waits for a passkey" }

// prepare returns a draft, or else why the rules would refuse the statement.
func (t *Team) prepare(ctx context.Context, l *login, body statement.Body) error {
	unsigned, err := t.kernel.PrepareDraft(ctx, kernel.Draft{Key: l.key, Body: body})
	if err != nil {
		return err
	}
	return &draft{unsigned: unsigned, until: t.kernel.Now().Add(challengeLifetime)}
}

type signView struct {
	Heading, What, Warning, Back string
	Consequences                 []string
	Sheet                        sheet
	Prompt                       *prompt
}

// askToSign shows a draft, read back from the very bytes that the passkey will sign.
func (t *Team) askToSign(c call, d *draft) error {
	s, err := statement.Parse(d.unsigned)
	if err != nil {
		return err
	}
	page := signView{Heading: "Sign this change", What: present.Summary(kernel.LogEntry{Statement: s}), Back: "inbox"}
	whole, label := "kgov key list", "Sign with your passkey"
	if vote := s.Body.Vote; vote != nil {
		page.Heading, page.Back, whole = "Sign your vote", "ticket?id="+string(vote.Ticket), "kgov ticket show "+vote.Ticket.Short()
	} else if s.Body.Change.Changes[0].Op == statement.RevokeKey {
		page.Warning = "Revoking is for ever. A key of your own is revoked at once, and another's waits for the quorum."
		plan, err := t.kernel.Plan(c.Context(), s.Body.Change.Changes, kernel.PlanOptions{})
		if err != nil {
			return err
		}
		page.Consequences = plan.Consequences
		if plan.LastKeyOf == c.login.account {
			page.Heading, label = "This ends governance for good", "Sign, and end governance"
		}
	}
	page.Sheet = newSheet(present.Statement(s), whole)
	page.Prompt = newPrompt("sign", label, d.unsigned, validation.StatementNamespace)
	page.Prompt.Credential, page.Prompt.Hidden = c.login.credential, map[string]string{"token": c.session.token, "draft": string(statement.DigestOf(d.unsigned))}
	c.login.draft.Store(d)
	return c.pages.page(c.visit, http.StatusOK, frame{Title: page.Heading}, view{"sign", page})
}

// sign submits the session's draft with the passkey's answer. The rules do the checking.
func (t *Team) sign(c call) error {
	d := c.login.draft.Load()
	if d == nil || statement.DigestOf(d.unsigned) != statement.Digest(c.PostFormValue("draft")) || !t.kernel.Now().Before(d.until) {
		return fault.New(kernel.ErrRefused, "open the ticket to see where it stands", "this no longer waits for your signature: it was sent, replaced by another, or left too long")
	}
	envelope, err := t.assertionIn(c.visit).Envelope(*c.login.passkey, d.unsigned)
	if err != nil {
		return err
	}
	signed, err := statement.Parse(d.unsigned)
	if err != nil {
		return err
	}
	if err := present.CheckVote(c.Context(), t.kernel, signed.Body.Vote); err != nil {
		return err
	}
	if signed.Body.Change != nil && d.form.From != "" {
		if err := present.CheckAlways(c.Context(), t.kernel, d.form.From); err != nil {
			return err
		}
	}
	decision, err := t.kernel.Submit(c.Context(), envelope)
	if err != nil {
		return err
	}
	c.login.draft.CompareAndSwap(d, nil)
	t.logger.Info("inbox: signed", "account", c.login.account, "key", c.login.key, "ticket", decision.Ticket, "record", decision.Record)
	return c.pages.moveOn(c.visit, c.session.noteSigned(d.form, decision))
}

// revoke proposes to revoke a key, such as that of a lost phone.
func (t *Team) revoke(c call) error {
	key := statement.Fingerprint(c.PostFormValue("key"))
	if c.login.passkey == nil {
		return fault.New(kernel.ErrRefused, "run `kgov key revoke FINGERPRINT`", "this session is read-only")
	}
	return t.prepare(c.Context(), c.login, statement.Body{Change: &statement.Proposal{Changes: []statement.Change{{Op: statement.RevokeKey, Fingerprint: key}}}})
}
