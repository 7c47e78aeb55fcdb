package signature

import (
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/sshsig"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// LoginNamespace is the SSHSIG namespace of an answer to a server's challenge. No such
// signature can pass for a statement's or an entry's.
const LoginNamespace = "kgov-login"

// OpenLogin checks an armoured signature of a login, and returns the key that made it.
func OpenLogin(message []byte, armoured string) (statement.Fingerprint, error) {
	signature, err := sshsig.Unarmor(armoured)
	if err == nil {
		err = verify(signature, message, LoginNamespace)
	}
	if err != nil {
		return "", fault.New(ErrInvalid, "sign it in the namespace "+LoginNamespace, "the signature does not match the login")
	}
	if _, isPasskey := RelyingParty(signature.Key); isPasskey {
		return "", fault.New(ErrInvalid, "use an SSH key", "a passkey signs only through a browser")
	}
	return Fingerprint(signature.Key), nil
}
