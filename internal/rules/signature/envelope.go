package signature

import (
	"errors"

	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/remedy"
	"github.com/zqk-governance/kgov/internal/sshsig"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// The SSHSIG namespaces. A signature made for one is worthless in the other.
const (
	StatementNamespace = "kgov"
	EntryNamespace     = "kgov-entry"
)

// Signed is a well-formed statement with a correct signature by some key. Whose
// key that is, only Authenticate can say.
type Signed struct {
	statement *statement.Statement
	key       statement.Fingerprint
	signature *sshsig.Signature
	// origin is set if a browser made the signature.
	origin statement.Origin
	// invitation is set if a passkey proposes itself.
	invitation *Signed
}

// Statement returns what was signed.
func (s *Signed) Statement() *statement.Statement { return s.statement }

// Key returns the fingerprint of the key that signed.
func (s *Signed) Key() statement.Fingerprint { return s.key }

// Origin returns where the page that asked for the signature was served, or "" if no browser made it.
func (s *Signed) Origin() statement.Origin { return s.origin }

// ByPasskey reports whether the key that signed is a passkey.
func (s *Signed) ByPasskey() bool {
	_, ok := RelyingParty(s.signature.Key)
	return ok
}

// Signature returns the signature armoured afresh, without whatever stood around
// it: nobody signed that.
func (s *Signed) Signature() string { return s.signature.Armor() }

// Open checks an envelope's shape and signature, on the bytes as received. It
// needs no store, so its cost is paid outside any lock.
func Open(envelope statement.Envelope) (*Signed, error) { return open(envelope, checkNow) }

// A keyCheck checks a key's signature of some bytes.
type keyCheck func(key ssh.PublicKey, signedBytes []byte, value *ssh.Signature) error

func checkNow(key ssh.PublicKey, signedBytes []byte, value *ssh.Signature) error {
	return key.Verify(signedBytes, value)
}

func open(envelope statement.Envelope, check keyCheck) (*Signed, error) {
	unsigned := []byte(envelope.Statement)
	parsed, err := statement.Parse(unsigned)
	if err != nil {
		return nil, err
	}
	if len(envelope.Signature) > statement.MaxSignatureBytes {
		return nil, remedy.To(remedy.SignUnchanged).Errorf(ErrInvalid, "the signature is longer than %d bytes", statement.MaxSignatureBytes)
	}
	var origin statement.Origin
	cure := remedy.SignUnchanged
	signature, err := sshsig.Unarmor(envelope.Signature)
	if err == nil {
		if signature.Value.Format == PasskeyFormat {
			cure = remedy.SignWithPasskeyAgain
			origin, err = VerifyPasskey(signature, unsigned, StatementNamespace)
		} else {
			err = verifyWith(check, signature, unsigned, StatementNamespace)
		}
	}
	if err != nil {
		return nil, remedy.To(cure).Errorf(ErrInvalid, "the signature does not match the statement: %v", err)
	}
	signed := &Signed{statement: parsed, key: Fingerprint(signature.Key), signature: signature, origin: origin}
	if err := signed.openInvitation(); err != nil {
		return nil, err
	}
	return signed, nil
}

// verify checks a signature against the key that it carries. The ssh package
// refuses a hardware signature made without a touch, and sshsig one by SHA-1.
func verify(signature *sshsig.Signature, message []byte, namespace string) error {
	return verifyWith(checkNow, signature, message, namespace)
}

func verifyWith(check keyCheck, signature *sshsig.Signature, message []byte, namespace string) error {
	if err := checkType(signature.Key); err != nil {
		return err
	}
	if len(signature.Value.Rest) > 0 && !NeedsTouch(signature.Key) {
		return errors.New("it is followed by bytes that nobody signed")
	}
	signedBytes, err := signature.ToVerify(message, namespace)
	if err != nil {
		return err
	}
	return check(signature.Key, signedBytes, &signature.Value)
}
