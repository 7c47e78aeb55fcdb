package statement

import (
	"bytes"
	"time"
)

// A Gist is what is needed to count a record's decision. A record with no verdict has
// the zero Gist.
type Gist struct {
	Time    time.Time
	Account AccountID
	Verdict Verdict
}

// Skim returns the gist of a line of a store's log without decoding it, which is many
// times quicker. It reports false unless the line is laid out as kgov writes one, since a
// signer may order and spell a statement's members otherwise. It checks nothing else.
func Skim(line []byte) (gist Gist, ok bool) {
	// A bare quote is never inside a string, and only codes and ids follow this one.
	last := bytes.LastIndex(line, []byte(`,"outcome":{`))
	if last < 0 {
		return gist, false
	}
	verdict, _, decided := between(line[last:], `"decision":"`, `"`)
	if !decided {
		return gist, true
	}
	stamp, rest, _ := between(line[:last], `,"time":"`, `","rules":`)
	if gist.Time.UnmarshalText(stamp) != nil {
		return Gist{}, false
	}
	_, rest, _ = between(rest, `,"id":"`, `",`)
	gist.Verdict = Verdict(verdict)
	gist.Account, ok = requesterIn(rest)
	return gist, ok
}

// requesterIn reads the account from the start of a record's request.
func requesterIn(rest []byte) (AccountID, bool) {
	const idLength = 36
	if bytes.HasPrefix(rest, []byte(`"observation":{"guest":`)) {
		return Guest, true
	}
	rest, ok := bytes.CutPrefix(rest, []byte(`"statement":"{\"version\":1,\"kind\":\"request\",\"id\":\"`))
	if !ok || len(rest) < idLength {
		return "", false
	}
	rest, ok = bytes.CutPrefix(rest[idLength:], []byte(`\",\"signed_by\":\"`))
	account, _, _ := bytes.Cut(rest, []byte(`\"`))
	return AccountID(account), ok && !bytes.Contains(account, []byte(`\`))
}

func between(text []byte, opening, closing string) (inside, rest []byte, found bool) {
	_, rest, _ = bytes.Cut(text, []byte(opening))
	return bytes.Cut(rest, []byte(closing))
}
