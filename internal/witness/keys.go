package witness

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	cosignature "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/statement"
)

const keyHint = "get the key from the witness's operator, and never from the store's: it reads NAME+HASH+BASE64"

// Keys are those of the witnesses that someone trusts.
type Keys []note.Verifier

// ReadKeys takes keys, and names of files that have one to a line.
func ReadKeys(given []string) (keys Keys, err error) {
	for _, one := range given {
		key, err := cosignature.NewVerifierForCosignatureV1(strings.TrimSpace(one))
		found := Keys{key}
		if err != nil {
			found, err = keysInFile(one)
		}
		if err != nil {
			return nil, err
		}
		for _, key := range found {
			if !slices.ContainsFunc(keys, func(k note.Verifier) bool { return k.Name() == key.Name() && k.KeyHash() == key.KeyHash() }) {
				keys = append(keys, key)
			}
		}
	}
	return keys, nil
}

func keysInFile(name string) (keys Keys, err error) {
	content, err := text.ReadFile(name, MaxNoteBytes)
	if err != nil {
		return nil, fault.New(statement.ErrMalformed, keyHint, "%s is not a witness's key, nor a file that can be read", text.Quote(text.Clip(name, 100)))
	}
	for i, line := range strings.Split(string(content), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		key, err := cosignature.NewVerifierForCosignatureV1(line)
		if err != nil {
			return nil, fault.New(statement.ErrMalformed, keyHint, "line %d of %s is not a witness's key", i+1, text.Word(name))
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, fault.New(statement.ErrMalformed, keyHint, "%s has no key", text.Word(name))
	}
	return keys, nil
}

// A Vouch is a witness's word that the log had these records, and no more that it knew of, at a time.
type Vouch struct {
	Witness string    `json:"witness"`
	Records uint64    `json:"records"`
	At      time.Time `json:"at"`

	line string
}

// vouches returns the cosignatures of a note that these keys made. It passes over any other
// key's, and refuses the whole note if one of these has a bad one.
func (keys Keys) vouches(n Note) (found []Vouch, err error) {
	if len(n.signatures) == 0 {
		return nil, nil
	}
	opened, err := note.Open([]byte(n.String()), note.VerifierList(keys...))
	if _, none := errors.AsType[*note.UnverifiedNoteError](err); none {
		return nil, nil
	}
	if err != nil {
		return nil, fault.WithHint(fault.Wrapf(err, "the note of %s", text.Count(n.Size, "record")), "it was altered, or the witness is at fault: get the note again")
	}
	for _, signature := range opened.Sigs {
		at, err := cosignature.CoSigV1Timestamp(signature)
		if err != nil {
			return nil, err
		}
		// It would pass for fresh until then.
		if at.After(time.Now().Add(statement.ClockSkew)) || at.Unix() < 0 {
			return nil, fault.WithHint(fmt.Errorf("the cosignature of %s is dated in the future", signature.Name), "check this machine's clock, and the witness's")
		}
		found = append(found, Vouch{signature.Name, n.Size, at.UTC(), signaturePrefix + signature.Name + " " + signature.Base64})
	}
	return found, nil
}

// Cosigned returns those of the notes that any of the keys has cosigned.
func (keys Keys) Cosigned(notes Notes) (cosigned Notes, err error) {
	for _, n := range notes {
		vouches, err := keys.vouches(n)
		if err != nil {
			return nil, err
		}
		if len(vouches) > 0 {
			cosigned = append(cosigned, n)
		}
	}
	return cosigned, nil
}

// Require returns the most that each witness vouches for. Every one must have cosigned
// some note, and no earlier than since.
func (keys Keys) Require(notes Notes, since time.Time) (best []Vouch, err error) {
	for _, key := range keys {
		var all []Vouch
		for _, n := range notes {
			vouches, err := Keys{key}.vouches(n)
			if err != nil {
				return nil, err
			}
			all = append(all, vouches...)
		}
		if len(all) == 0 {
			return nil, fault.WithHint(fmt.Errorf("no note at hand is cosigned by this key of %s", key.Name()),
				"give one with --checkpoint FILE; `kgov audit checkpoint --cosigned` prints those that the store has")
		}
		most := slices.MaxFunc(all, func(a, b Vouch) int { return cmp.Or(cmp.Compare(a.Records, b.Records), a.At.Compare(b.At)) })
		if most.At.Before(since.Truncate(time.Second)) {
			return nil, fault.WithHint(fmt.Errorf("%s cosigned at %s, which is too long ago to show that nothing was cut off since", key.Name(), most.At.Format(time.RFC3339)),
				"ask for a fresh note: a witness cosigns none for less than it has seen")
		}
		best = append(best, most)
	}
	return best, nil
}
