package signature

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/zqk-governance/kgov/internal/sshsig"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// EntryPrefix tells our entry signatures from ZQK's, which are hex.
const EntryPrefix = "sshsig:"

// AdoptedReason is why an adopted entry is trusted.
const AdoptedReason = "the admins adopted it"

// TrustOf works out whether an entry, with its files as pinned, is trusted now.
func TrustOf(g *graph.Graph, entry statement.Entry, now time.Time) statement.Trust {
	if err := entry.Check(); err != nil {
		return statement.Trust{State: statement.TrustInvalid, Reason: err.Error()}
	}
	digest := entry.Digest()
	if said, ok := g.Adoption(digest); ok && said.Revoked {
		return statement.Trust{State: statement.TrustRevoked, Reason: "the admins revoked it", Digest: digest}
	} else if ok {
		return statement.Trust{State: statement.TrustAdopted, Reason: AdoptedReason, Digest: digest}
	}
	if entry.Signature == "" {
		return statement.Trust{State: statement.TrustUnsigned, Reason: "it is not signed", Digest: digest}
	}
	signer, err := entrySigner(g, entry, g.Settings().Project, now)
	if err != nil {
		return statement.Trust{State: statement.TrustInvalid, Reason: err.Error(), Digest: digest}
	}
	if why := WhyNotSigner(g, signer); why != "" {
		return statement.Trust{State: statement.TrustNotSigner, Reason: string(signer.ID) + " signed it, but " + why, Digest: digest}
	}
	return statement.Trust{State: statement.TrustSigned, Reason: "it is signed by " + string(signer.ID), Digest: digest}
}

// WhyNotSigner says why an account's signature does not make an entry trusted,
// or returns "" if it does.
func WhyNotSigner(g *graph.Graph, account graph.Account) string {
	quorum := g.Settings().Quorum
	switch admin := account.HasRole(statement.RoleAdmin); {
	case account.ActiveHuman() && (account.HasRole(statement.RoleSigner) || admin && quorum == 1):
		return ""
	case account.Status != graph.Active:
		return "is suspended"
	case admin:
		return fmt.Sprintf("lacks the signer role, and with a quorum of %d one admin's signature is not enough", quorum)
	}
	return "lacks the signer role"
}

// AffectsTrust reports whether a change could alter what TrustOf says of any
// entry. It lists the changes that cannot, so a new operation counts until it is
// listed here.
func AffectsTrust(c statement.Change) bool {
	switch c.Op {
	case statement.PutPolicy, statement.RemovePolicy, statement.PutAccount:
		return false
	case statement.GrantRole, statement.UngrantRole:
		return statement.BuiltInRole(c.Role)
	case statement.SetSetting:
		return c.Name == "quorum"
	}
	return true
}

func entrySigner(g *graph.Graph, entry statement.Entry, project string, now time.Time) (graph.Account, error) {
	if _, known := g.Account(entry.SignedBy); !known {
		return graph.Account{}, unknownSigner(entry.SignedBy)
	}
	encoded, ours := strings.CutPrefix(entry.Signature, EntryPrefix)
	if !ours {
		return zqkSigner(g, entry, now)
	}
	blob, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return graph.Account{}, errUnreadableSignature
	}
	signature, err := sshsig.Parse(blob)
	if err != nil {
		return graph.Account{}, errUnreadableSignature
	}
	account, _, err := lookUp(g, entry.SignedBy, Fingerprint(signature.Key), now)
	if err != nil {
		return graph.Account{}, err
	}
	if verify(signature, entry.SignedBytes(project), EntryNamespace) != nil {
		return graph.Account{}, changedSinceSigning(entry)
	}
	return account, nil
}

var errUnreadableSignature = errors.New("its signature cannot be read")

// changedSinceSigning names what the signature covers. It cannot say which part
// changed: the signature is all that is left of the signed state.
func changedSinceSigning(entry statement.Entry) error {
	const shown = 10
	what := "the entry"
	if len(entry.Pins) > 0 {
		var paths []string
		for _, pin := range entry.Pins[:min(len(entry.Pins), shown)] {
			paths = append(paths, text.Word(pin.Path))
		}
		if more := len(entry.Pins) - shown; more > 0 {
			paths = append(paths, fmt.Sprintf("and %d more", more))
		}
		what += " or a file that it pins (" + strings.Join(paths, ", ") + ")"
	}
	return fmt.Errorf("its signature does not match: %s has changed since it was signed, or it was signed for another project", what)
}
