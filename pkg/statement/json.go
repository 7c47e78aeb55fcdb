package statement

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/zqk-governance/kgov/internal/fault"
)

var (
	strict        = json.RejectUnknownMembers(true)
	deterministic = json.Deterministic(true)
)

// A long list of {} takes a hundred times its size once decoded. So the two
// kinds of object that come in long lists are checked one by one as they arrive.

// UnmarshalJSONFrom decodes and checks a change.
func (c *Change) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	type plainChange Change
	if err := json.UnmarshalDecode(decoder, (*plainChange)(c)); err != nil {
		return err
	}
	return c.Check()
}

// UnmarshalJSONFrom decodes and checks a pin.
func (p *Pin) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	type plainPin Pin
	if err := json.UnmarshalDecode(decoder, (*plainPin)(p)); err != nil {
		return err
	}
	return p.check()
}

// decode refuses unknown, repeated and case-varied fields and text that is not
// UTF-8, so that signed bytes have one meaning.
func decode[T any](what string, data []byte, into *T) error {
	if err := json.Unmarshal(data, into, optionsFor(data)); err != nil {
		return malformed("pass the file exactly as kgov wrote it", "not a valid %s: %v", what, err)
	}
	return nil
}

// optionsFor gives the change set in a long text its room at once. Growing that list step by
// step would take longer than decoding it, and five times the memory. What is decoded is the same.
func optionsFor(data []byte) json.Options {
	const long, shortestChange = 256 << 10, 32
	if len(data) < long {
		return strict
	}
	room := min(bytes.Count(data, []byte(`{"op":"`)), len(data)/shortestChange, MaxChanges)
	if room == 0 {
		return strict
	}
	return json.JoinOptions(strict, json.WithUnmarshalers(json.UnmarshalFromFunc(func(_ *jsontext.Decoder, changes *[]Change) error {
		*changes, room = make([]Change, 0, room), 0
		return errors.ErrUnsupported // which leaves the decoding to the library
	})))
}

// canonical returns a checked value as RFC 8785 JSON.
func canonical[T any](value T) []byte {
	encoded, err := json.Marshal(value)
	if err == nil {
		err = (*jsontext.Value)(&encoded).Canonicalize()
	}
	if err != nil {
		// Hashing a repaired form instead would give two inputs one digest.
		panic(fault.Wrap(err, "digest of a value that fails its Check"))
	}
	return encoded
}

// A Digest is a SHA-256 hash in lower-case hex.
type Digest string

// DigestOf hashes data.
func DigestOf(data []byte) Digest {
	sum := sha256.Sum256(data)
	return Digest(hex.EncodeToString(sum[:]))
}

// Check reports whether d has the form of a digest.
func (d Digest) Check() error {
	if len(d) != 2*sha256.Size || strings.Trim(string(d), "0123456789abcdef") != "" {
		return malformed("a digest is 64 lower-case hex digits", "%q is not a digest", string(d))
	}
	return nil
}

// checkText accepts what JSON can carry and a process can be given.
func checkText(what, s string, limit int) error {
	switch {
	case len(s) > limit:
		return malformed("shorten it", "%s is %d bytes long; the limit is %d", what, len(s), limit)
	case !utf8.ValidString(s):
		return malformed("use UTF-8", "%s is not UTF-8: %.80q", what, s)
	case strings.IndexByte(s, 0) >= 0:
		return malformed("remove it", "%s holds a NUL byte: %.80q", what, s)
	}
	return nil
}

func checkTexts(what string, texts ...string) error {
	for _, s := range texts {
		if err := checkText(what, s, MaxRequestBytes); err != nil {
			return err
		}
	}
	return nil
}

func firstError(errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

func countTrue(conditions ...bool) (n int) {
	for _, c := range conditions {
		if c {
			n++
		}
	}
	return n
}
