package signature

import (
	"crypto/ed25519"

	"github.com/hdevalence/ed25519consensus"
	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/pkg/statement"
)

// A Batch checks Ed25519 signatures together, in half the time. It also accepts a few that Open
// refuses, which only the key's holder can make. So it is for records that were admitted
// before, and never for admitting one. Its zero value is ready.
type Batch struct {
	verifier ed25519consensus.BatchVerifier
	used     bool
}

// Open is the package's Open, but its result counts only once Holds has returned true.
func (b *Batch) Open(envelope statement.Envelope) (*Signed, error) { return open(envelope, b.check) }

// Holds reports whether all of the batch's signatures are correct. If not, Open tells which.
func (b *Batch) Holds() bool { return !b.used || b.verifier.Verify() }

// check leaves an Ed25519 signature for later, and checks any other now.
func (b *Batch) check(key ssh.PublicKey, signedBytes []byte, value *ssh.Signature) error {
	if key.Type() != ssh.KeyAlgoED25519 || value.Format != ssh.KeyAlgoED25519 {
		return checkNow(key, signedBytes, value)
	}
	encoded := key.Marshal() // which ends with the point
	b.verifier.Add(encoded[len(encoded)-ed25519.PublicKeySize:], signedBytes, value.Blob)
	b.used = true
	return nil
}
