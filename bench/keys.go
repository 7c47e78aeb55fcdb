package main

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/pem"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/pkg/statement"
)

const admin statement.AccountID = "ACC-admin"

// privateKey derives a key from its account, so that a kept store needs no key files.
func privateKey(id statement.AccountID) ed25519.PrivateKey {
	seed := sha256.Sum256([]byte("kgov benchmark key " + id))
	return ed25519.NewKeyFromSeed(seed[:])
}

func signerOf(id statement.AccountID) ssh.Signer {
	signer, err := ssh.NewSignerFromKey(privateKey(id))
	if err != nil {
		panic(err) // only for an unknown type of key
	}
	return signer
}

// writerSigners returns the signers of the first accounts, by account number.
func writerSigners() []ssh.Signer {
	signers := make([]ssh.Signer, writers)
	for i := range signers {
		signers[i] = signerOf(accountID(i))
	}
	return signers
}

func publicLine(id statement.AccountID) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signerOf(id).PublicKey())))
}

func privateFile(id statement.AccountID) (string, error) {
	block, err := ssh.MarshalPrivateKey(privateKey(id), "")
	if err != nil {
		return "", err
	}
	return string(pem.EncodeToMemory(block)), nil
}
