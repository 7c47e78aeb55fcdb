package signature

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/sshsig"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// PasskeyFormat is OpenSSH's name, in PROTOCOL.u2f, for a signature made through a browser.
const PasskeyFormat = "webauthn-sk-ecdsa-sha2-nistp256@openssh.com"

// PasskeyFields follow the two numbers of a signature in PasskeyFormat.
type PasskeyFields struct {
	Flags      byte
	Counter    uint32
	Origin     string
	ClientData []byte
	Extensions []byte
}

// The flags of WebAuthn's authenticator data.
const (
	userPresent   = 0x01
	userVerified  = 0x04
	hasCredential = 0x40
	hasExtensions = 0x80
)

// RelyingParty returns the host name that a passkey belongs to, and false for any other
// key. The keys that ssh-keygen puts on a token have "ssh:" in that place.
func RelyingParty(key ssh.PublicKey) (string, bool) {
	if key.Type() != ssh.KeyAlgoSKECDSA256 {
		return "", false
	}
	var fields struct{ Type, Curve, Point, Application string }
	if ssh.Unmarshal(key.Marshal(), &fields) != nil {
		return "", false
	}
	return fields.Application, !strings.HasPrefix(fields.Application, "ssh:")
}

// VerifyPasskey checks a signature in PasskeyFormat against the key that it carries, and
// returns the origin of the page that asked for it.
func VerifyPasskey(signature *sshsig.Signature, message []byte, namespace string) (statement.Origin, error) {
	key := passkey{PublicKey: signature.Key}
	var isPasskey bool
	key.party, isPasskey = RelyingParty(key)
	if !isPasskey || signature.Value.Format != PasskeyFormat {
		return "", errors.New("it is not a passkey's")
	}
	if err := ssh.Unmarshal(signature.Value.Rest, &key.signed); err != nil {
		return "", errUnreadableSignature
	}
	challenge, err := signature.ToVerify(message, namespace)
	if err != nil {
		return "", err
	}
	return statement.Origin(key.signed.Origin), key.Verify(challenge, &signature.Value)
}

// A passkey stands in for the ssh package's key, which does not know PasskeyFormat.
type passkey struct {
	ssh.PublicKey
	party  string
	signed PasskeyFields
}

// Verify checks all that OpenSSH does, and also the origin and that the user was verified.
// It leaves the counter alone: passkeys that sync between devices keep none.
func (k passkey) Verify(challenge []byte, signature *ssh.Signature) error {
	switch flags := k.signed.Flags; {
	case flags&userPresent == 0 || flags&userVerified == 0:
		return errors.New("the passkey did not verify its user, by fingerprint, face or PIN")
	case flags&hasCredential != 0 || (flags&hasExtensions != 0) != (len(k.signed.Extensions) > 0):
		return errUnreadableSignature
	}
	if party, ok := statement.Origin(k.signed.Origin).RelyingParty(); !ok || party != k.party {
		return fmt.Errorf("it was made at %.200q, and the passkey is for %.200q", k.signed.Origin, k.party)
	}
	if err := checkClientData(k.signed, challenge); err != nil {
		return err
	}
	var numbers struct{ R, S *big.Int }
	parsed, err := ssh.ParsePublicKey(k.Marshal())
	if err != nil || ssh.Unmarshal(signature.Blob, &numbers) != nil {
		return errUnreadableSignature
	}
	party, clientData := sha256.Sum256([]byte(k.party)), sha256.Sum256(k.signed.ClientData)
	flagsAndCounter := binary.BigEndian.AppendUint32([]byte{k.signed.Flags}, k.signed.Counter)
	digest := sha256.Sum256(slices.Concat(party[:], flagsAndCounter, k.signed.Extensions, clientData[:]))
	if !ecdsa.Verify(parsed.(ssh.CryptoPublicKey).CryptoPublicKey().(*ecdsa.PublicKey), digest[:], numbers.R, numbers.S) {
		return errors.New("the passkey did not make it")
	}
	return nil
}

// checkClientData compares the start byte for byte, as OpenSSH does, so that whatever
// passes here passes there. The parser refuses a name that comes again later.
func checkClientData(signed PasskeyFields, challenge []byte) error {
	start := `{"type":"webauthn.get","challenge":"` + base64.RawURLEncoding.EncodeToString(challenge) + `","origin":"` + signed.Origin + `"`
	if !bytes.HasPrefix(signed.ClientData, []byte(start)) {
		return errors.New("the browser signed another type, challenge or origin")
	}
	var framing struct {
		CrossOrigin bool   `json:"crossOrigin"`
		TopOrigin   string `json:"topOrigin"`
	}
	if err := json.Unmarshal(signed.ClientData, &framing); err != nil {
		return errUnreadableSignature
	}
	if framing.CrossOrigin || framing.TopOrigin != "" {
		return errors.New("it was made inside another site's frame")
	}
	return nil
}
