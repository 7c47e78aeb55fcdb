package witness

import (
	"crypto/ed25519"
	"crypto/rand"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/mod/sumdb/note"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// A Signer signs one store's checkpoints. Witnesses use its key to keep strangers from speaking for
// the log. An audit does not rely on it, since whoever holds the store can usually use it too.
type Signer struct {
	// Verifier is its name and the hash of its key.
	note.Verifier
	// Key is its public half, as a witness's operator enrols it.
	Key string

	private ssh.Signer
}

// NewSigner takes an Ed25519 key, whose SSH signatures are plain ones. A checkpoint cannot
// pass for a statement or an SSH login, since those start differently.
func NewSigner(store statement.Digest, private ssh.Signer) (*Signer, error) {
	public, ok := ed25519Of(private.PublicKey())
	if !ok {
		return nil, fault.New(statement.ErrMalformed, "make one with `kgov key generate`", "a checkpoint is signed with a plain Ed25519 key, and this is %s", private.PublicKey().Type())
	}
	key, err := note.NewEd25519VerifierKey(Origin(store), public)
	if err != nil {
		return nil, err
	}
	verifier, err := note.NewVerifier(key)
	return &Signer{verifier, key, private}, err
}

func ed25519Of(key ssh.PublicKey) (ed25519.PublicKey, bool) {
	plain, ok := key.(ssh.CryptoPublicKey)
	if !ok || key.Type() != ssh.KeyAlgoED25519 {
		return nil, false
	}
	public, ok := plain.CryptoPublicKey().(ed25519.PublicKey)
	return public, ok
}

// Sign implements note.Signer.
func (s *Signer) Sign(message []byte) ([]byte, error) {
	signature, err := s.private.Sign(rand.Reader, message)
	if err != nil {
		return nil, err
	}
	return signature.Blob, nil
}

// Note returns a checkpoint with the log's signature.
func (s *Signer) Note(checkpoint statement.Checkpoint) (Note, error) {
	body := checkpoint.String()
	signed, err := note.Sign(&note.Note{Text: body}, s)
	if err != nil {
		return Note{}, fault.Wrap(err, "signing the checkpoint")
	}
	return Note{checkpoint, []string{strings.TrimSpace(string(signed[len(body):]))}}, nil
}
