package validation

import (
	"crypto"
	"crypto/ed25519"

	circl "github.com/cloudflare/circl/sign/ed25519"
	"golang.org/x/crypto/ssh"
)

// An ed25519Signer signs with CIRCL, whose tables are constants. The standard library spends
// a millisecond on building its own in each process, and most of kgov's sign only once.
// Ed25519 is deterministic, so the two make the same bytes.
type ed25519Signer struct{ circl.PrivateKey }

// Public returns the type that package ssh knows.
func (s ed25519Signer) Public() crypto.PublicKey { return ed25519.PrivateKey(s.PrivateKey).Public() }

// signerFor takes what package ssh has parsed from a private key's file.
func signerFor(private crypto.PrivateKey, err error) (ssh.Signer, error) {
	if err != nil {
		return nil, err
	}
	if key, ok := private.(*ed25519.PrivateKey); ok {
		private = ed25519Signer{circl.PrivateKey(*key)}
	}
	return ssh.NewSignerFromKey(private)
}
