package validation

import (
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/rules/signature"
	"github.com/zqk-governance/kgov/internal/sshsig"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// The SSHSIG namespaces. A signature made for one is worthless in the other.
const (
	StatementNamespace = signature.StatementNamespace
	EntryNamespace     = signature.EntryNamespace
)

// Sign signs a statement's exact bytes.
func Sign(signer ssh.Signer, unsigned []byte) (statement.Envelope, error) {
	signed, err := sshsig.Sign(signer, unsigned, StatementNamespace)
	if err != nil {
		return statement.Envelope{}, err
	}
	return statement.Envelope{Statement: string(unsigned), Signature: signed.Armor()}, nil
}

// Signed is a well-formed statement with a correct signature by some key. Whose
// key that is, only Authenticate can say.
type Signed struct{ opened *signature.Signed }

// Open checks an envelope's shape and signature, on the bytes as received. It
// needs no store.
func Open(envelope statement.Envelope) (*Signed, error) {
	opened, err := signature.Open(envelope)
	if err != nil {
		return nil, err
	}
	return &Signed{opened}, nil
}

// Statement returns what was signed.
func (s *Signed) Statement() *statement.Statement { return s.opened.Statement() }

// Key returns the fingerprint of the key that signed.
func (s *Signed) Key() statement.Fingerprint { return s.opened.Key() }

// ByPasskey reports whether the key that signed is a passkey.
func (s *Signed) ByPasskey() bool { return s.opened.ByPasskey() }

// Authenticate checks signed_by against the graph, and returns that account.
func (s *Signed) Authenticate(g *graph.Graph, now time.Time) (graph.Account, error) {
	return signature.Authenticate(g, s.Statement().SignedBy, s.Key(), now)
}

// AuthenticateKey reports whether a statement signed with this key would be
// accepted as the account's.
func AuthenticateKey(g *graph.Graph, signedBy statement.AccountID, fingerprint statement.Fingerprint, now time.Time) (graph.Account, error) {
	return signature.Authenticate(g, signedBy, fingerprint, now)
}
