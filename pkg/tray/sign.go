package tray

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/credential"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// A Format is a kind of entry signature.
type Format int

// The formats.
const (
	// FormatKgov covers every field, the pinned files and the project's name.
	FormatKgov Format = iota
	// FormatZQK covers name and argv, and is what ZQK's own tray verifies.
	FormatZQK
)

// NotSecret returns a tray that signs an entry even if it seems to hold a credential.
func (t *Tray) NotSecret() *Tray {
	trusting := *t
	trusting.notSecret = true
	return &trusting
}

// Sign signs a pinned entry exactly as it is given, so pass what was shown to
// the signer, and saves the signature. It refuses a signature that is not valid,
// and an entry that seems to hold a credential, which the log would keep: see [Tray.NotSecret].
// The trust that it returns may still be short of Trusted.
func (t *Tray) Sign(ctx context.Context, signer ssh.Signer, entry statement.Entry, format Format) (statement.Entry, validation.Trust, error) {
	if err := credential.InEntry(entry); err != nil && !t.notSecret {
		return entry, validation.Trust{}, err
	}
	if err := t.store.CheckKey(ctx, signer); err != nil {
		return entry, validation.Trust{}, err
	}
	account, err := t.store.Asker(ctx, signer)
	if err != nil {
		return entry, validation.Trust{}, err
	}
	overview, err := t.store.Overview(ctx)
	if err != nil {
		return entry, validation.Trust{}, err
	}
	entry.SignedBy = account
	if format == FormatZQK {
		entry.Signature, err = validation.SignEntryForZQK(signer, entry)
	} else {
		entry.Signature, err = validation.SignEntry(signer, entry, overview.Settings.Project)
	}
	if err != nil {
		return entry, validation.Trust{}, err
	}
	trust, err := t.store.Trust(ctx, entry)
	if err != nil {
		return entry, trust, err
	}
	// ZQK's tray accepts its own key's signature even where kgov does not.
	if !trust.Trusted() && (format != FormatZQK || trust.State != validation.TrustNotSigner) {
		return entry, trust, NotTrustedError(entry.Name, trust)
	}
	if err := t.Save(entry); err != nil {
		return entry, trust, err
	}
	// The store must know of this version, or it could not be revoked by name.
	if err := t.store.SubmitSigned(ctx, entry); !errors.Is(err, kernel.ErrUnchanged) {
		return entry, trust, fault.WithHint(fault.Wrap(err, "the entry is signed, but that is not logged"), "sign it again, so that this version can be revoked by name")
	}
	return entry, trust, nil
}

// Superseded returns the changes that revoke an entry's other trusted versions. Until
// they apply, anyone can put one of those back with its old files.
func (t *Tray) Superseded(ctx context.Context, entry statement.Entry) (changes []statement.Change, err error) {
	versions, err := t.versions(ctx, entry.Name)
	if err != nil {
		return nil, err
	}
	digest := entry.Digest()
	return t.revocations(ctx, entry.Name, slices.DeleteFunc(versions, func(version statement.Digest) bool { return version == digest }))
}

// NotTrustedError is the refusal of a signature that would earn an entry nothing.
func NotTrustedError(name string, trust validation.Trust) error {
	next := "the admins can trust it with `kgov tray adopt " + name + "`"
	if trust.State == validation.TrustNotSigner {
		next += ", or let a person sign entries with `kgov account grant ACC-ID signer`"
	}
	return fault.New(kernel.ErrRefused, next, "the entry %s would not be trusted, and was left unsigned: %s", name, trust.Reason)
}

// Revocation returns the changes that revoke an entry by name: as it is now, and in
// every version that was adopted, or asked for while signed. The manifest alone
// would not do, since it may have been changed just to make a revocation miss.
// EverTrusted is false if the store knows of no version that was trusted.
func (t *Tray) Revocation(ctx context.Context, name string) (changes []statement.Change, everTrusted bool, err error) {
	digests, err := t.versions(ctx, name)
	if err != nil {
		return nil, false, err
	}
	now, err := t.Verify(ctx, name)
	if err != nil && len(digests) == 0 {
		return nil, false, err
	}
	everTrusted = len(digests) > 0 || now.Trusted() || now.State == validation.TrustRevoked
	if err == nil && !slices.Contains(digests, now.Digest) {
		digests = append(digests, now.Digest)
	}
	changes, err = t.revocations(ctx, name, digests)
	return changes, everTrusted, err
}

// versions returns the digests that are or were trusted under a name, and those whose adoption waits
// for votes. A revocation of one of these holds, whichever applies first.
func (t *Tray) versions(ctx context.Context, name string) ([]statement.Digest, error) {
	known, err := t.store.EntryNamed(ctx, name)
	if err != nil {
		return nil, err
	}
	digests := slices.Clone(known.Versions)
	for listed, err := range t.store.Tickets(ctx, kernel.TicketFilter{Open: true}) {
		if err != nil {
			return nil, err
		}
		if !listed.Governance() {
			continue
		}
		ticket, err := t.store.Ticket(ctx, listed.ID)
		if err != nil {
			return nil, err
		}
		for _, change := range ticket.Subject.Proposal.Changes {
			if change.Op == statement.AdoptEntry && change.Entry.Name == name && !slices.Contains(digests, change.Entry.Digest()) {
				digests = append(digests, change.Entry.Digest())
			}
		}
	}
	return digests, nil
}

// revocations leaves out the versions that are revoked already.
func (t *Tray) revocations(ctx context.Context, name string, versions []statement.Digest) (changes []statement.Change, err error) {
	if len(versions) == 0 {
		return nil, nil
	}
	said, err := t.store.Governance(ctx, kernel.Selection{Adoptions: true})
	if err != nil {
		return nil, err
	}
	for _, digest := range versions {
		if adoption, _ := said.Adoption(digest); !adoption.Revoked {
			changes = append(changes, statement.Change{Op: statement.RevokeEntry, Digest: digest, Name: name})
		}
	}
	return changes, nil
}
