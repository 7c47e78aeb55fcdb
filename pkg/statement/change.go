package statement

import (
	"fmt"
	"time"

	"github.com/zqk-governance/kgov/internal/text"
)

// An Op is a kind of governance change.
type Op string

// The operations, each with the fields of Change that it takes.
const (
	PutAccount     Op = "account.put"     // Account, Kind, Name
	SuspendAccount Op = "account.suspend" // Account
	ResumeAccount  Op = "account.resume"  // Account
	GrantRole      Op = "role.grant"      // Account, Role, Expires
	UngrantRole    Op = "role.ungrant"    // Account, Role
	AddKey         Op = "key.add"         // Account, Key, Expires, EntriesOnly
	RevokeKey      Op = "key.revoke"      // Fingerprint
	PutPolicy      Op = "policy.put"      // Policy, Cedar
	RemovePolicy   Op = "policy.remove"   // Policy
	SetSetting     Op = "setting.set"     // Name, Value
	AdoptEntry     Op = "entry.adopt"     // Entry
	RevokeEntry    Op = "entry.revoke"    // Digest, Name
)

// A Change is one step of a change set. It says what should be true, so a step
// that is already true changes nothing.
type Change struct {
	Op      Op          `json:"op"`
	Account AccountID   `json:"account,omitempty"`
	Kind    AccountKind `json:"kind,omitempty"`
	Name    string      `json:"name,omitempty"`
	Role    string      `json:"role,omitempty"`
	// Key is one authorized_keys line: type, base64 and an optional comment.
	Key string `json:"key,omitempty"`
	// Expires is in UTC and whole seconds.
	Expires time.Time `json:"expires,omitzero"`
	// EntriesOnly keeps a key from signing anything but tray entries.
	EntriesOnly bool        `json:"entries_only,omitzero"`
	Fingerprint Fingerprint `json:"fingerprint,omitempty"`
	Policy      PolicyID    `json:"policy,omitempty"`
	Cedar       string      `json:"cedar,omitempty"`
	Value       string      `json:"value,omitempty"`
	Entry       *Entry      `json:"entry,omitzero"`
	Digest      Digest      `json:"digest,omitempty"`
}

// A ChangeError says which step of a change set is at fault.
type ChangeError struct {
	Index int
	Err   error
}

func (e *ChangeError) Error() string { return e.Err.Error() }
func (e *ChangeError) Unwrap() error { return e.Err }

// Check reports the first thing wrong with the change's shape. A field that the
// operation does not take is wrong: it would be signed and never shown.
func (c Change) Check() error {
	taken := Change{Op: c.Op}
	var err error
	switch c.Op {
	case PutAccount:
		taken.Account, taken.Kind, taken.Name = c.Account, c.Kind, c.Name
		err = firstError(c.Account.Check(), c.Kind.Check())
	case SuspendAccount, ResumeAccount:
		taken.Account = c.Account
		err = c.Account.Check()
	case GrantRole:
		taken.Account, taken.Role, taken.Expires = c.Account, c.Role, c.Expires
		err = firstError(c.Account.Check(), CheckRole(c.Role), checkExpiry(c.Expires))
	case UngrantRole:
		taken.Account, taken.Role = c.Account, c.Role
		err = firstError(c.Account.Check(), CheckRole(c.Role))
	case AddKey:
		taken.Account, taken.Key, taken.Expires, taken.EntriesOnly = c.Account, c.Key, c.Expires, c.EntriesOnly
		err = firstError(c.Account.Check(), checkText("the key", c.Key, MaxSignatureBytes), checkExpiry(c.Expires))
	case RevokeKey:
		taken.Fingerprint = c.Fingerprint
		err = c.Fingerprint.Check()
	case PutPolicy:
		taken.Policy, taken.Cedar = c.Policy, c.Cedar
		err = firstError(c.Policy.Check(), checkText("the policy", c.Cedar, MaxPolicyBytes))
	case RemovePolicy:
		taken.Policy = c.Policy
		err = c.Policy.Check()
	case SetSetting:
		taken.Name, taken.Value = c.Name, c.Value
		err = checkText("the value", c.Value, MaxSettingBytes)
	case AdoptEntry:
		if c.Entry == nil {
			return malformed("", "%s names no entry", c.Op)
		}
		taken.Entry = c.Entry
		err = firstError(CheckEntryName(c.Entry.Name), c.Entry.Check())
	case RevokeEntry:
		taken.Digest, taken.Name = c.Digest, c.Name
		err = c.Digest.Check()
	default:
		return malformed("", "%.200q is not a governance operation", string(c.Op))
	}
	if err == nil && taken != c {
		err = malformed("", "%s has a field that it does not take", c.Op)
	}
	return firstError(err, checkText("the name", c.Name, MaxNameBytes))
}

func checkExpiry(t time.Time) error {
	if _, offset := t.Zone(); offset != 0 || t.Nanosecond() != 0 || t.Year() < 1 || t.Year() > 9999 {
		return malformed("write it like 2030-01-31T00:00:00Z", "an expiry must be in UTC and whole seconds")
	}
	return nil
}

// Revokes reports whether the change only takes standing away from someone.
func (c Change) Revokes() bool {
	return c.Op == RevokeKey || c.Op == SuspendAccount || c.Op == UngrantRole || c.Op == RevokeEntry
}

// Summary describes the change in a few words that are safe to print.
func (c Change) Summary() string {
	switch c.Op {
	case PutAccount:
		return fmt.Sprintf("enrol %s (%s)", c.Account, c.Kind)
	case SuspendAccount:
		return "suspend " + string(c.Account)
	case ResumeAccount:
		return "resume " + string(c.Account)
	case GrantRole:
		if !c.Expires.IsZero() {
			return fmt.Sprintf("grant %s to %s until %s", c.Role, c.Account, c.Expires.Format(time.RFC3339))
		}
		return fmt.Sprintf("grant %s to %s", c.Role, c.Account)
	case UngrantRole:
		return fmt.Sprintf("take %s from %s", c.Role, c.Account)
	case AddKey:
		return "add a key to " + string(c.Account)
	case RevokeKey:
		return "revoke key " + string(c.Fingerprint)
	case PutPolicy:
		return "put policy " + string(c.Policy)
	case RemovePolicy:
		return "remove policy " + string(c.Policy)
	case SetSetting:
		return fmt.Sprintf("set %s to %s", text.Word(c.Name), text.Word(c.Value))
	case AdoptEntry:
		return "adopt entry " + c.Entry.Name
	case RevokeEntry:
		return "revoke entry " + string(c.Digest)
	}
	return "unknown operation " + text.Quote(string(c.Op))
}

// A Proposal is a change set, which applies whole or not at all.
type Proposal struct {
	Changes []Change `json:"changes"`
	Reason  string   `json:"reason,omitempty"`
	// Base, if set, is the size of the log when the proposer was shown a plan.
	// The change set fails if one of its targets has changed since.
	Base uint64 `json:"base,omitzero"`
	// Stored are the pins of adopted entries that are stored for the admins to read.
	Stored []Digest `json:"stored,omitempty"`
	// NotSecret says that what looks like a credential in an adopted entry is none, and may be logged.
	NotSecret bool `json:"not_secret,omitzero"`
	// Invitation is set if a new passkey signed the proposal, in the inviter's name.
	Invitation *Envelope `json:"invitation,omitzero"`
}

// Check reports the first thing wrong with the proposal's shape.
func (p *Proposal) Check() error {
	if len(p.Changes) == 0 || len(p.Changes) > MaxChanges {
		return malformed("", "a change set has from 1 to %d changes, not %d", MaxChanges, len(p.Changes))
	}
	if p.Base > MaxSeq {
		return malformed("", "the base %d is not a size that a log can have", p.Base)
	}
	for i, change := range p.Changes {
		if err := change.Check(); err != nil {
			return &ChangeError{i, err}
		}
	}
	for _, digest := range p.Stored {
		if err := digest.Check(); err != nil {
			return err
		}
	}
	if p.Invitation != nil {
		return firstError(p.Invitation.checkLink(), CheckReason(p.Reason))
	}
	return CheckReason(p.Reason)
}
