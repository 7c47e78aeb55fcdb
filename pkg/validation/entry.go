package validation

import (
	"encoding/base64"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/rules/signature"
	"github.com/zqk-governance/kgov/internal/sshsig"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// SignEntry returns the signature for an entry whose SignedBy is already set.
func SignEntry(signer ssh.Signer, entry statement.Entry, project string) (string, error) {
	if err := entry.Check(); err != nil {
		return "", err
	}
	signed, err := sshsig.Sign(signer, entry.SignedBytes(project), EntryNamespace)
	if err != nil {
		return "", err
	}
	return signature.EntryPrefix + base64.StdEncoding.EncodeToString(signed.Marshal()), nil
}

type (
	// Trust is the verdict on a tray entry. The zero Trust is not trusted.
	Trust = statement.Trust
	// A TrustState is what the graph says of a tray entry.
	TrustState = statement.TrustState
)

// Only TrustSigned and TrustAdopted are trusted.
const (
	TrustUnsigned  = statement.TrustUnsigned
	TrustSigned    = statement.TrustSigned
	TrustAdopted   = statement.TrustAdopted
	TrustNotSigner = statement.TrustNotSigner
	TrustInvalid   = statement.TrustInvalid
	TrustRevoked   = statement.TrustRevoked
)

// TrustOf works out whether an entry, with its files as pinned, is trusted now.
func TrustOf(g *graph.Graph, entry statement.Entry, now time.Time) Trust {
	return signature.TrustOf(g, entry, now)
}

// WhyNotSigner says why an account's signature does not make an entry trusted,
// or returns "" if it does.
func WhyNotSigner(g *graph.Graph, account graph.Account) string {
	return signature.WhyNotSigner(g, account)
}

// AdoptedReason is the Reason of an adopted entry's Trust.
const AdoptedReason = signature.AdoptedReason
