package signature

import (
	"crypto/ed25519"

	"github.com/hdevalence/ed25519consensus"
	"github.com/hiddeco/sshsig"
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
func (b *Batch) Open(envelope statement.Envelope) (*Signed, error) {
	return open(envelope, func(signature *sshsig.Signature, message []byte, namespace string) error {
		if signature.PublicKey.Type() != ssh.KeyAlgoED25519 || signature.Signature.Format != ssh.KeyAlgoED25519 {
			return verify(signature, message, namespace)
		}
		later := *signature
		later.PublicKey = batchedKey{signature.PublicKey, b}
		return verify(&later, message, namespace)
	})
}

// Holds reports whether all of the batch's signatures are correct. If not, Open tells which.
func (b *Batch) Holds() bool { return !b.used || b.verifier.Verify() }

// A batchedKey is an Ed25519 key that leaves its checks to a batch.
type batchedKey struct {
	ssh.PublicKey
	batch *Batch
}

func (k batchedKey) Verify(signed []byte, signature *ssh.Signature) error {
	encoded := k.Marshal() // which ends with the point
	k.batch.verifier.Add(encoded[len(encoded)-ed25519.PublicKeySize:], signed, signature.Blob)
	k.batch.used = true
	return nil
}
