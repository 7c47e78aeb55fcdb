package evidence

import (
	"crypto/ed25519"
	"crypto/sha512"
	"encoding/hex"
	"io"
	"path/filepath"
	"slices"
	"testing"

	"filippo.io/edwards25519"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// An oddSigner makes the signatures that a batch accepts and crypto/ed25519 does not.
// Their first half is the point of order two.
type oddSigner struct {
	ssh.Signer
	private ed25519.PrivateKey
}

func (s oddSigner) Sign(_ io.Reader, message []byte) (*ssh.Signature, error) {
	point, _ := hex.DecodeString("ecffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f")
	seed, hash := sha512.Sum512(s.private.Seed()), sha512.Sum512(slices.Concat(point, s.private[ed25519.SeedSize:], message))
	secret, _ := edwards25519.NewScalar().SetBytesWithClamping(seed[:32])
	challenge, _ := edwards25519.NewScalar().SetUniformBytes(hash[:])
	return &ssh.Signature{Format: ssh.KeyAlgoED25519, Blob: append(point, challenge.Multiply(challenge, secret).Bytes()...)}, nil
}

// resigned returns a log whose last record has another signature.
func resigned(t *testing.T, lines []string, signer ssh.Signer) []byte {
	last := parse(t, lines[len(lines)-1])
	envelope, err := validation.Sign(signer, []byte(last.Statement))
	require.NoError(t, err)
	last.Envelope = envelope
	return forge(t, append(slices.Clone(lines[:len(lines)-1]), marshal(t, last)))
}

func TestABatchOfSignaturesAdmitsNothing(t *testing.T) {
	w := newShop(t, 1)
	w.Ask("bot", allowed)
	odd := oddSigner{kgovtest.Key("bot"), kgovtest.PrivateKey("bot")}
	_, err := w.Send(t.Context(), odd, statement.Body{Request: &allowed})
	require.ErrorIs(t, err, kernel.ErrInvalid)

	lines := recordsOf(t, w.Kernel)
	forged := resigned(t, lines, odd)
	_, err = verify(t, forged)
	require.NoError(t, err, "the signature is of the kind that only a batch accepts")
	_, err = kernel.Restore(t.Context(), filepath.Join(t.TempDir(), "store.db"), save(t, forged), pinning())
	require.Equal(t, len(lines)-1, badRecord(t, err, "a restore"))

	odd.private = append(kgovtest.PrivateKey("ana").Seed(), odd.private[ed25519.SeedSize:]...)
	_, err = verify(t, resigned(t, lines, odd))
	require.Equal(t, len(lines)-1, badRecord(t, err, "one that is made without the key"))
}
