package validation

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/x509"
	"encoding/asn1"
	"encoding/binary"
	"math/big"

	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/rules/signature"
	"github.com/zqk-governance/kgov/internal/sshsig"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// InboxNamespace is that of the challenges which a passkey signs to log in.
const InboxNamespace = "kgov-inbox"

// NewPasskey returns the SSH form of a key that a browser made at an origin. Spki is what
// WebAuthn's getPublicKey returns.
func NewPasskey(spki []byte, origin statement.Origin) (PublicKey, error) {
	parsed, _ := x509.ParsePKIXPublicKey(spki)
	point, isECDSA := parsed.(*ecdsa.PublicKey)
	party, hasParty := origin.RelyingParty()
	if !isECDSA || point.Curve != elliptic.P256() || !hasParty {
		return PublicKey{}, fault.New(signature.ErrKey, "try another device or browser", "this is not an ES256 passkey for %s", origin)
	}
	encoded, err := point.Bytes()
	if err != nil {
		return PublicKey{}, err
	}
	key, err := ssh.ParsePublicKey(ssh.Marshal(struct{ Type, Curve, Point, Application string }{ssh.KeyAlgoSKECDSA256, "nistp256", string(encoded), party}))
	if err != nil {
		return PublicKey{}, err
	}
	return NewPublicKey(key, statement.PasskeyComment)
}

// IsPasskey reports whether the key signs through a browser.
func (k PublicKey) IsPasskey() bool {
	_, ok := signature.RelyingParty(k.PublicKey)
	return ok
}

// PasskeyChallenge returns what a browser asks a passkey to sign for a message: the
// bytes that any other key would sign in SSHSIG.
func PasskeyChallenge(message []byte, namespace string) []byte {
	return sshsig.ToSign(message, namespace)
}

// An Assertion is a browser's answer to a PasskeyChallenge.
type Assertion struct {
	// Origin is where the page that asked was served.
	Origin statement.Origin
	// These are the fields of WebAuthn's response.
	AuthenticatorData, ClientData, Signature []byte
}

// Verify checks that the key signed the message, at the assertion's origin.
func (a Assertion) Verify(key PublicKey, message []byte, namespace string) error {
	signed, err := a.asSSHSIG(key, namespace)
	if err != nil {
		return err
	}
	if _, err := signature.VerifyPasskey(signed, message, namespace); err != nil {
		return fault.New(signature.ErrInvalid, "try again", "the signature is refused: %v", err)
	}
	return nil
}

// Envelope joins a statement and the assertion that signed it. Submitting it checks it.
func (a Assertion) Envelope(key PublicKey, unsigned []byte) (statement.Envelope, error) {
	signed, err := a.asSSHSIG(key, StatementNamespace)
	if err != nil {
		return statement.Envelope{}, err
	}
	return statement.Envelope{Statement: string(unsigned), Signature: signed.Armor()}, nil
}

// asSSHSIG leaves out the hash of the relying party, which a verifier takes from the key.
func (a Assertion) asSSHSIG(key PublicKey, namespace string) (*sshsig.Signature, error) {
	const flagsAt, counterAt, extensionsAt = 32, 33, 37
	var numbers struct{ R, S *big.Int }
	rest, err := asn1.Unmarshal(a.Signature, &numbers)
	data := a.AuthenticatorData
	if err != nil || len(rest) > 0 || len(data) < extensionsAt {
		return nil, fault.New(signature.ErrInvalid, "try again", "the passkey's answer cannot be read")
	}
	fields := signature.PasskeyFields{
		Flags: data[flagsAt], Counter: binary.BigEndian.Uint32(data[counterAt:]), Origin: string(a.Origin), ClientData: a.ClientData, Extensions: data[extensionsAt:],
	}
	return sshsig.New(key.PublicKey, namespace, ssh.Signature{Format: signature.PasskeyFormat, Blob: ssh.Marshal(numbers), Rest: ssh.Marshal(fields)}), nil
}
