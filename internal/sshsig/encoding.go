package sshsig

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/ssh"
)

const (
	magic   = "SSHSIG"
	version = "\x00\x00\x00\x01"
	label   = "SSH SIGNATURE"
)

// reserved is always written empty. As in OpenSSH, what is read in its place is dropped.
var reserved []byte

var errLayout = errors.New("it is not an SSH signature of version 1")

// Unarmor reads a signature as ssh-keygen writes it.
func Unarmor(text string) (*Signature, error) {
	block, _ := pem.Decode([]byte(text))
	if block == nil || block.Type != label {
		return nil, errors.New("it has no whole block of the type " + label)
	}
	return Parse(block.Bytes)
}

// Parse reads what Marshal writes. The result keeps parts of blob.
func Parse(blob []byte) (*Signature, error) {
	var start, key, namespace, dropped, hashName, value, format, numbers []byte
	outer := cryptobyte.String(blob)
	if !outer.ReadBytes(&start, len(magic+version)) || string(start) != magic+version ||
		!readFields(&outer, &key, &namespace, &dropped, &hashName, &value) || !outer.Empty() {
		return nil, errLayout
	}
	rest := cryptobyte.String(value)
	if !readFields(&rest, &format, &numbers) {
		return nil, errLayout
	}
	parsed, err := ssh.ParsePublicKey(key)
	if err != nil {
		return nil, err
	}
	s := &Signature{
		Key:   encodedKey{parsed, parsed.Marshal()},
		Value: ssh.Signature{Format: string(format), Blob: numbers, Rest: rest}, namespace: string(namespace), hash: hash(hashName),
	}
	switch {
	case s.hash != hashSHA256 && s.hash != hashSHA512:
		return nil, fmt.Errorf("its hash is %.80q, and must be %s or %s", s.hash, hashSHA256, hashSHA512)
	case parsed.Type() == ssh.KeyAlgoRSA && s.Value.Format != ssh.KeyAlgoRSASHA256 && s.Value.Format != ssh.KeyAlgoRSASHA512:
		return nil, fmt.Errorf("its format is %.80q, and an RSA key must sign with SHA-2", s.Value.Format)
	}
	return s, nil
}

// An encodedKey keeps its encoding, which is slow to work out again.
type encodedKey struct {
	ssh.PublicKey
	encoded []byte
}

func (k encodedKey) Marshal() []byte { return k.encoded }

// Marshal returns the signature's bytes.
func (s *Signature) Marshal() []byte {
	value := append(appendFields(make([]byte, 0, 128), []byte(s.Value.Format), s.Value.Blob), s.Value.Rest...)
	blob := append(make([]byte, 0, 192), magic+version...)
	return appendFields(blob, s.Key.Marshal(), []byte(s.namespace), reserved, []byte(s.hash), value)
}

// Armor returns the signature as text. It is what package pem would write, with less garbage.
func (s *Signature) Armor() string {
	const bytesPerLine = 48
	text := append(make([]byte, 0, 512), "-----BEGIN "+label+"-----\n"...)
	for line := range slices.Chunk(s.Marshal(), bytesPerLine) {
		text = append(base64.StdEncoding.AppendEncode(text, line), '\n')
	}
	return string(append(text, "-----END "+label+"-----\n"...))
}

// A field is its length in four bytes, and then its content.
func appendFields(to []byte, fields ...[]byte) []byte {
	for _, field := range fields {
		to = append(binary.BigEndian.AppendUint32(to, uint32(len(field))), field...)
	}
	return to
}

func readFields(from *cryptobyte.String, fields ...*[]byte) bool {
	for _, field := range fields {
		var length uint32
		if !from.ReadUint32(&length) || !from.ReadBytes(field, int(length)) {
			return false
		}
	}
	return true
}
