package sshsig_test

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"io"
	"slices"
	"strings"
	"testing"

	library "github.com/hiddeco/sshsig"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/sshsig"
)

// Released kgov read signatures with the library, so its logs need the two to agree on every input.

const namespace = "kgov"

var message = []byte("a statement\n")

func signers(t testing.TB) (all []ssh.Signer) {
	curve, err := ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	require.NoError(t, err)
	primes, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	for _, private := range []crypto.Signer{ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), curve, primes} {
		signer, err := ssh.NewSignerFromSigner(private)
		require.NoError(t, err)
		all = append(all, signer)
	}
	return all
}

func librarySignatures(t testing.TB) (all []*library.Signature) {
	for _, signer := range signers(t) {
		for _, hash := range []library.HashAlgorithm{library.HashSHA256, library.HashSHA512} {
			signature, err := library.Sign(bytes.NewReader(message), signer, hash, namespace)
			require.NoError(t, err)
			all = append(all, signature)
		}
	}
	return all
}

func verify(s *sshsig.Signature, message []byte, namespace string) error {
	signedBytes, err := s.ToVerify(message, namespace)
	if err != nil {
		return err
	}
	return s.Key.Verify(signedBytes, &s.Value)
}

// agree requires the two to read, write and judge some bytes alike, and reports whether they are a good signature.
func agree(t testing.TB, blob []byte) bool {
	theirs, theirErr := library.ParseSignature(blob)
	ours, err := sshsig.Parse(blob)
	require.Equal(t, theirErr == nil, err == nil, "%x: %v, and the library says %v", blob, err, theirErr)
	if err != nil {
		return false
	}
	require.Equal(t, theirs.Marshal(), ours.Marshal())
	require.Equal(t, string(library.Armor(theirs)), ours.Armor())
	good := library.Verify(bytes.NewReader(message), theirs, theirs.PublicKey, theirs.HashAlgorithm, namespace) == nil
	require.Equal(t, good, verify(ours, message, namespace) == nil, "%x", blob)
	return good
}

func TestTheLibraryVerifiesOurSignatures(t *testing.T) {
	for _, signer := range signers(t) {
		ours, err := sshsig.Sign(signer, message, namespace)
		require.NoError(t, err)
		assert.True(t, agree(t, ours.Marshal()), signer.PublicKey().Type())
	}
}

func TestASignatureCoversOneMessageInOneNamespace(t *testing.T) {
	for _, theirs := range librarySignatures(t) {
		ours, err := sshsig.Unarmor(string(library.Armor(theirs)))
		require.NoError(t, err)
		assert.NoError(t, verify(ours, message, namespace))
		assert.Error(t, verify(ours, message[1:], namespace))
		assert.ErrorContains(t, verify(ours, message, "kgov-entry"), `for the namespace "kgov", and not "kgov-entry"`)
	}
}

func TestEveryCutOrChangedSignatureIsRefused(t *testing.T) {
	for _, theirs := range librarySignatures(t) {
		blob := theirs.Marshal()
		assert.False(t, agree(t, append(slices.Clone(blob), 0)))
		for i := range blob {
			assert.False(t, agree(t, blob[:i]), "cut at %d", i)
			changed := slices.Clone(blob)
			changed[i] ^= 1 << (i % 8)
			assert.False(t, agree(t, changed), "changed at %d", i)
		}
	}
}

func TestTheReservedFieldIsDropped(t *testing.T) {
	blob := librarySignatures(t)[0].Marshal()
	filled := bytes.Replace(blob, []byte(namespace+"\x00\x00\x00\x00"), []byte(namespace+"\x00\x00\x00\x02hi"), 1)
	require.NotEqual(t, blob, filled)
	require.True(t, agree(t, filled))
	read, err := sshsig.Parse(filled)
	require.NoError(t, err)
	assert.Equal(t, blob, read.Marshal())
}

// plainSigner cannot be asked for an algorithm.
type plainSigner struct{ signer ssh.Signer }

func (s plainSigner) PublicKey() ssh.PublicKey { return s.signer.PublicKey() }
func (s plainSigner) Sign(random io.Reader, data []byte) (*ssh.Signature, error) {
	return s.signer.Sign(random, data)
}

func TestRSAWithSHA1IsNeitherMadeNorRead(t *testing.T) {
	signer := signers(t)[2]
	_, err := sshsig.Sign(plainSigner{signer}, message, namespace)
	require.ErrorContains(t, err, "SHA-1")

	weak, err := signer.(ssh.AlgorithmSigner).SignWithAlgorithm(rand.Reader, sshsig.ToSign(message, namespace), ssh.KeyAlgoRSA)
	require.NoError(t, err)
	_, err = sshsig.Parse(sshsig.New(signer.PublicKey(), namespace, *weak).Marshal())
	assert.ErrorContains(t, err, "SHA-2")
}

func TestArmourIsReadAsTheLibraryReadsIt(t *testing.T) {
	text := string(library.Armor(librarySignatures(t)[0]))
	for variant, readable := range map[string]bool{
		strings.ReplaceAll(text, "\n", "\r\n"):            true,
		"Signed:\n" + text + "Thanks\n":                   true,
		strings.TrimSpace(text):                           true,
		strings.ReplaceAll(text, "SIGNATURE", "MESSAGE"):  false,
		strings.Replace(text, "-----END", "-----STOP", 1): false,
		"": false,
	} {
		_, theirErr := library.Unarmor([]byte(variant))
		_, err := sshsig.Unarmor(variant)
		assert.Equal(t, readable, theirErr == nil, variant)
		assert.Equal(t, readable, err == nil, variant)
	}
}

func FuzzAgreesWithTheLibrary(f *testing.F) {
	for _, signature := range librarySignatures(f) {
		f.Add(signature.Marshal())
	}
	f.Fuzz(func(t *testing.T, blob []byte) { agree(t, blob) })
}
