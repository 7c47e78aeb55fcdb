package witness

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// errInconsistent means that the log does not extend what a witness has cosigned.
var errInconsistent = errors.New("the log contradicts its witness")

// errUnknownLog means that a witness has not been told of the log, or of its key.
var errUnknownLog = errors.New("the witness does not know the log")

// The HTTP statuses of the protocol. kgov does not link net/http.
const (
	statusOK            = 200
	statusForbidden     = 403
	statusNotFound      = 404
	statusConflict      = 409
	statusUnprocessable = 422
)

// A Transport posts a body to a URL, or with none gets that URL.
type Transport func(ctx context.Context, url string, body []byte) (status int, answer []byte, err error)

// A Witness is the way to one witness.
type Witness struct {
	URL string
	// Keys are those that its answers must have one of. With none, they are not checked.
	Keys      Keys
	Transport Transport
}

// At returns the witnesses at some URLs, each once.
func At(urls []string, keys Keys, transport Transport) (witnesses []Witness, err error) {
	const hint = "give the witness's prefix, such as https://witness.example.com"
	for _, given := range urls {
		u, err := url.Parse(given)
		switch {
		case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
			return nil, fault.New(statement.ErrMalformed, hint, "--witness is not a URL")
		case u.User != nil || u.RawQuery != "" || u.ForceQuery || u.Fragment != "":
			// It is not repeated, since it may hold a password.
			return nil, fault.New(statement.ErrMalformed, hint, "a witness's URL has no user or query")
		case u.Scheme == "http" && !workspace.IsLoopback(strings.ToLower(u.Hostname())):
			return nil, fault.New(statement.ErrMalformed, hint, "plain HTTP is only for this machine, and %q is not", u.Hostname())
		}
		prefix := strings.TrimSuffix(strings.TrimRight(u.String(), "/"), addCheckpoint)
		if !slices.ContainsFunc(witnesses, func(w Witness) bool { return w.URL == prefix }) {
			witnesses = append(witnesses, Witness{prefix, keys, transport})
		}
	}
	return witnesses, nil
}

// A SizeError says that the last checkpoint which a witness cosigned is of another size than
// was thought. That is its unsigned word.
type SizeError struct{ Size uint64 }

func (e *SizeError) Error() string {
	return "it says that it last cosigned " + text.Count(e.Size, "record")
}

const addCheckpoint = "/add-checkpoint"

// add is the protocol's one call: cosign this note, which the proof shows to extend the one of old records.
func (w Witness) add(ctx context.Context, old uint64, proof tlog.TreeProof, n Note) (Note, error) {
	body := fmt.Appendf(nil, "old %d\n", old)
	for _, hash := range proof {
		body = fmt.Appendf(body, "%s\n", hash)
	}
	status, answer, err := w.Transport(ctx, w.URL+addCheckpoint, fmt.Appendf(body, "\n%s", n))
	if err != nil {
		return Note{}, err
	}
	switch status {
	case statusOK:
		return w.withCosignatures(n, string(answer))
	case statusConflict:
		size, err := strconv.ParseUint(strings.TrimSpace(string(answer)), 10, 63)
		if err == nil && size != old {
			return Note{}, &SizeError{size}
		}
		if old == n.Size { // the status for two roots of one size
			return Note{}, forked(old)
		}
	case statusUnprocessable:
		return Note{}, forked(old)
	case statusForbidden, statusNotFound:
		return Note{}, fault.New(errUnknownLog, "", "it does not know this log, or its key: %s", answered(status, answer))
	}
	return Note{}, fault.WithHint(errors.New(answered(status, answer)), "check its URL, and try again")
}

func answered(status int, answer []byte) string {
	return fmt.Sprintf("it answered %d, %s", status, text.Quote(text.Clip(strings.TrimSpace(string(answer)), 100)))
}

const inconsistentHint = "keep the store and its notes as evidence, and run `kgov audit verify --witness-key KEY`; a restore that lost records has the same effect"

func forked(size uint64) error {
	return fault.New(errInconsistent, inconsistentHint, "the log's first %d records are not those that it cosigned: history was rewritten", size)
}

// withCosignatures returns a note with those lines of an answer that are worth keeping.
func (w Witness) withCosignatures(n Note, answer string) (Note, error) {
	lines := strings.Split(strings.TrimSuffix(answer, "\n"), "\n")
	if slices.ContainsFunc(lines, func(line string) bool { return !isSignature(line) || text.Escape(line) != line }) {
		return Note{}, fault.WithHint(errors.New(answered(statusOK, []byte(answer))+", which is no cosignature"), "check its URL")
	}
	vouches, err := w.Keys.vouches(Note{n.Checkpoint, lines})
	switch {
	case err != nil:
		return Note{}, err
	case len(w.Keys) == 0:
	case len(vouches) == 0:
		return Note{}, errOtherKey()
	default:
		lines = nil
		for _, vouch := range vouches {
			lines = append(lines, vouch.line)
		}
	}
	return Note{n.Checkpoint, slices.Concat(n.signatures, lines)}, nil
}

func errOtherKey() error {
	return fault.WithHint(errors.New("its answer is not cosigned by any key of --witness-key"), keyHint)
}

// Latest returns the last note that the witness cosigned for a store, after any that it publishes,
// and never moves it on to another. What it publishes may lag by an hour, so it is shown that and the
// notes at hand, and cosigns afresh the one that is still its last. A *SizeError means that none is.
func (w Witness) Latest(ctx context.Context, store statement.Digest, atHand Notes) (_ Notes, err error) {
	defer func() { err = fault.Wrap(err, "the witness "+w.URL) }()
	published, err := w.published(ctx, store)
	if err != nil {
		return nil, err
	}
	signed := slices.Concat(published, atHand).asSignedByLog()
	if len(signed) == 0 {
		return nil, fault.WithHint(errors.New("it publishes no signed checkpoint of this log"),
			"give a signed note with --checkpoint FILE, and it will be asked whether that is still its last")
	}
	longest := slices.MaxFunc(signed, func(a, b Note) int { return cmp.Compare(a.Size, b.Size) })
	last, err := w.add(ctx, longest.Size, nil, longest)
	if other, ok := errors.AsType[*SizeError](err); ok {
		i := slices.IndexFunc(signed, func(n Note) bool { return n.Size == other.Size })
		if i < 0 {
			return nil, fault.WithHint(fault.Wrap(err, "no note at hand is its last"), "`kgov audit checkpoint --cosigned` prints the store's latest; give that with --checkpoint FILE")
		}
		last, err = w.add(ctx, other.Size, nil, signed[i])
	}
	return append(published, last), err
}

// published returns the note that the witness offers to monitors, if it offers one.
func (w Witness) published(ctx context.Context, store statement.Digest) (Notes, error) {
	status, answer, err := w.Transport(ctx, fmt.Sprintf("%s/%x/checkpoint", w.URL, sha256.Sum256([]byte(Origin(store)))), nil)
	if err != nil || status != statusOK {
		return nil, err
	}
	notes, err := Parse(string(answer))
	if err != nil || len(notes) != 1 || notes[0].Store != store {
		return nil, fault.WithHint(errors.New(answered(status, answer)+", which is no checkpoint of this log"), "check its URL")
	}
	vouches, err := w.Keys.vouches(notes[0])
	if err == nil && len(vouches) == 0 {
		err = errOtherKey()
	}
	return notes, err
}
