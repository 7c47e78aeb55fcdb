package validation

import (
	"fmt"

	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/rules/signature"
	"github.com/zqk-governance/kgov/internal/sshsig"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// A Login is what a key signs to get a token from a server. It names the server as the
// signer reached it, so one server cannot pass another's challenge on and use the answer.
type Login struct {
	Server    string           `json:"server"`
	Store     statement.Digest `json:"store"`
	Challenge string           `json:"challenge"`
	// Signature is an armoured SSHSIG of Message, as `ssh-keygen -Y sign -n kgov-login` writes.
	Signature string `json:"signature"`
}

// Message returns the bytes to sign.
func (l Login) Message() []byte {
	return fmt.Appendf(nil, "%s\n%s\n%s\n", l.Server, l.Store, l.Challenge)
}

// SignedBy returns the login with its signature.
func (l Login) SignedBy(signer ssh.Signer) (Login, error) {
	signed, err := sshsig.Sign(signer, l.Message(), signature.LoginNamespace)
	if err != nil {
		return Login{}, err
	}
	l.Signature = signed.Armor()
	return l, nil
}

// Key checks the signature, and returns the key that made it.
func (l Login) Key() (statement.Fingerprint, error) {
	return signature.OpenLogin(l.Message(), l.Signature)
}
