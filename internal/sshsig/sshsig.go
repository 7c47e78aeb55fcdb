// Package sshsig reads and writes OpenSSH's signatures of files, as PROTOCOL.sshsig lays them out.
// It is only that layout: the keys of package ssh sign and verify.
//
// The libraries for it go through reflection, which took a tenth of a write's time. The tests
// hold this package to one of them, and package validation's to ssh-keygen.
package sshsig

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"fmt"

	"golang.org/x/crypto/ssh"
)

// A hash names the digest of the message.
type hash string

// Both are read. SHA-256 is written, since most processors have it built in.
const (
	hashSHA256 hash = "sha256"
	hashSHA512 hash = "sha512"
)

// A Signature names its own key, so it proves nothing until that key is known to be someone's.
type Signature struct {
	Key ssh.PublicKey
	// Value is the key's signature of the bytes that ToVerify returns.
	Value     ssh.Signature
	namespace string
	hash      hash
}

// ToSign returns the bytes that a key signs for a message.
func ToSign(message []byte, namespace string) []byte {
	return signedBytes(message, namespace, hashSHA256)
}

// New returns a key's signature of what ToSign gave it.
func New(key ssh.PublicKey, namespace string, value ssh.Signature) *Signature {
	return &Signature{Key: key, Value: value, namespace: namespace, hash: hashSHA256}
}

// Sign signs a message.
func Sign(signer ssh.Signer, message []byte, namespace string) (*Signature, error) {
	value, err := signWithoutSHA1(signer, ToSign(message, namespace))
	if err != nil {
		return nil, err
	}
	return New(signer.PublicKey(), namespace, *value), nil
}

func signWithoutSHA1(signer ssh.Signer, data []byte) (*ssh.Signature, error) {
	if signer.PublicKey().Type() != ssh.KeyAlgoRSA {
		return signer.Sign(rand.Reader, data)
	}
	choosing, ok := signer.(ssh.AlgorithmSigner)
	if !ok {
		return nil, errors.New("this RSA signer can only use SHA-1")
	}
	return choosing.SignWithAlgorithm(rand.Reader, data, ssh.KeyAlgoRSASHA512)
}

// ToVerify returns the bytes that the key must have signed, if this is its signature of a message.
func (s *Signature) ToVerify(message []byte, namespace string) ([]byte, error) {
	if s.namespace != namespace {
		return nil, fmt.Errorf("it was made for the namespace %.80q, and not %q", s.namespace, namespace)
	}
	return signedBytes(message, namespace, s.hash), nil
}

func signedBytes(message []byte, namespace string, h hash) []byte {
	var digest []byte
	if h == hashSHA512 {
		digest = new(sha512.Sum512(message))[:]
	} else {
		digest = new(sha256.Sum256(message))[:]
	}
	data := append(make([]byte, 0, 128), magic...)
	data = appendFields(data, []byte(namespace), reserved, []byte(h))
	return appendFields(data, digest)
}
