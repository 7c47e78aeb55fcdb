package validation_test

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"io"
	"math/big"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// A token signs as a FIDO key does, in software. ssh-keygen checks that it is faithful.
type token struct {
	public, plain ssh.PublicKey
	sign          func(message []byte) []byte
	flags         byte
}

func (k *token) PublicKey() ssh.PublicKey { return k.public }

func (k *token) Sign(_ io.Reader, data []byte) (*ssh.Signature, error) {
	application, digest := sha256.Sum256([]byte("ssh:")), sha256.Sum256(data)
	flagsAndCounter := []byte{k.flags, 0, 0, 0, 7}
	return &ssh.Signature{Format: k.public.Type(), Blob: k.sign(slices.Concat(application[:], flagsAndCounter, digest[:])), Rest: flagsAndCounter}, nil
}

func tokens(t *testing.T) []*token {
	edPublic, edPrivate, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	ed := &token{sign: func(message []byte) []byte { return ed25519.Sign(edPrivate, message) }}
	ed.plain, err = ssh.NewPublicKey(edPublic)
	require.NoError(t, err)
	ed.public, err = ssh.ParsePublicKey(ssh.Marshal(struct{ Type, Key, Application string }{ssh.KeyAlgoSKED25519, string(edPublic), "ssh:"}))
	require.NoError(t, err)

	ecPrivate, ecSigner := p256(t)
	point, err := ecPrivate.PublicKey.Bytes()
	require.NoError(t, err)
	ec := &token{plain: ecSigner.PublicKey(), sign: func(message []byte) []byte {
		digest := sha256.Sum256(message)
		r, s, err := ecdsa.Sign(rand.Reader, ecPrivate, digest[:])
		require.NoError(t, err)
		return ssh.Marshal(struct{ R, S *big.Int }{r, s})
	}}
	ec.public, err = ssh.ParsePublicKey(ssh.Marshal(struct{ Type, Curve, Key, Application string }{ssh.KeyAlgoSKECDSA256, "nistp256", string(point), "ssh:"}))
	require.NoError(t, err)
	return []*token{ed, ec}
}

func TestHardwareSignaturesNeedATouch(t *testing.T) {
	for _, key := range tokens(t) {
		t.Run(key.public.Type(), func(t *testing.T) {
			w, prepare := enrolled(t, line(key.public))
			for flags, accepted := range map[byte]bool{0x01: true, 0x05: true, 0x00: false, 0x04: false} {
				key.flags = flags
				envelope, err := validation.Sign(key, []byte(prepare()))
				require.NoError(t, err)
				if _, err = w.Submit(t.Context(), envelope); !accepted {
					assert.ErrorIs(t, err, validation.ErrInvalid, "flags %#x", flags)
					continue
				}
				assert.NoError(t, err, "flags %#x", flags)
				opensshVerifies(t, line(key.public), "kgov", envelope.Statement, envelope.Signature)
			}

			file, err := validation.OpenKeyFile(save(t, line(key.public)), nil)
			require.NoError(t, err)
			assert.Equal(t, validation.ByTouch, file.Protection)
			for account, cause := range map[statement.AccountID]string{"ACC-bot": "belongs to ACC-dev", "ACC-dev": "in another form"} {
				_, err = w.Propose(t.Context(), kgovtest.Key("ana"), "", statement.Change{Op: statement.AddKey, Account: account, Key: line(key.plain)})
				assert.ErrorContains(t, err, cause)
			}
		})
	}
}

// sha1Signer signs with RSA and SHA-1, whatever it is asked for.
type sha1Signer struct{ ssh.AlgorithmSigner }

func (s sha1Signer) SignWithAlgorithm(rand io.Reader, data []byte, _ string) (*ssh.Signature, error) {
	return s.AlgorithmSigner.SignWithAlgorithm(rand, data, ssh.KeyAlgoRSA)
}

func TestRSAWithSHA1IsRefused(t *testing.T) {
	key, err := validation.OpenKeyFile(keygen(t, "-t", "rsa", "-b", "2048"), nil)
	require.NoError(t, err)
	w, prepare := enrolled(t, key.Public.String())
	envelope, err := validation.Sign(sha1Signer{key}, []byte(prepare()))
	require.NoError(t, err)
	_, err = w.Submit(t.Context(), envelope)
	assert.ErrorIs(t, err, validation.ErrInvalid)
}
